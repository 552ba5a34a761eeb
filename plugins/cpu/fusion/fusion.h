/* Rewrites the float32 steps of a region into fewer and faster ones. Each pass sees what those
 * before it have made. A value that is an output, or has another reader, is never fused away. */
#ifndef CPU_FUSION_H
#define CPU_FUSION_H

#include "plugins/cpu/chain.h"
#include "plugins/cpu/region.h"
#include "plugins/shared/constants.h"

motley_status fuse_region(cpu_region *region, motley_error *error);
/* The last pass, which comes once the steps have packed their weights. */
motley_status fuse_prepared(cpu_region *region, motley_error *error);

/* The passes, in order. Each looks at one step, and returns false only when memory is out. */

/* quantised.c. A quantised product gets a kernel that can take an epilogue. It sees all steps. */
bool fuse_quantised(cpu_region *region, region_step *head);
/* elements.c. A spelled-out function becomes one step; an element-wise step becomes a chain. */
bool fuse_pattern(cpu_region *region, region_step *anchor);
bool make_chain(cpu_region *region, region_step *step);
/* attention.c. A Softmax takes in the products on both sides, the scale and the mask. */
bool fuse_attention(cpu_region *region, region_step *softmax);
/* epilogues.c. A convolution or product gets its kernel, and takes in what follows it. */
bool fuse_epilogue(cpu_region *region, region_step *head);
/* chains.c. A chain takes in the chains that make its inputs. */
bool join_chains(cpu_region *region, region_step *step);
/* stacks.c. A depthwise layer takes in the convolutions on both sides. */
bool fuse_stack(cpu_region *region, region_step *depthwise);

/* For the passes. These keep each value's writer and count of readers right. */

/* Ends a step, and frees what it owns. */
void step_drop(region_step *step);
/* Gives the step other ports. `inputs` may hold NULL. */
void step_connect(region_step *step, region_value *const *inputs, uint32_t count,
                  region_value *result);
/* Moves a step to the place of one that has been dropped. */
void step_move(region_step *from, region_step *to);

/* The only step that needs the value, or NULL. */
region_step *only_reader(const region_value *value);
/* The step that makes a value which nothing but one step needs, or NULL. */
region_step *private_writer(const region_value *value);
/* The link of a chain that has one, or NULL. */
const chain_link *only_link(const region_step *step);
bool step_is_float32(const region_step *step);

#endif
