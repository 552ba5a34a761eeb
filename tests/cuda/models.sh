#!/usr/bin/env bash
# Too slow for `make check`: models on the test double, and the plugin against NVIDIA's real files.
set -uo pipefail
# shellcheck source=tests/cuda/common.sh
source "$MOTLEY_SOURCE/tests/cuda/common.sh"

module=$MOTLEY_BUILD/plugins/cuda/.libs/cuda.so
real=$(sed -n 's/^CUDA_LIBRARY_DIR = //p' "$MOTLEY_BUILD/Makefile")
models=${MOTLEY_MODELS:-$MOTLEY_SOURCE/../shared/models}
[[ -d $models ]] || skip_all "no shared/models"
mnist=$models/mnist/model.onnx
cases=("$models"/{mnist,bert_toy,gpt2_past_plain,ppocr_cls})

# The real NVRTC, under the double's driver, which only loads what it made.
compiles_for() {
    local all=$libraries
    local libraries=$scratch/real
    mkdir -p "$libraries"
    ln -sf "$all"/* "$libraries"
    ln -sf "$real/libnvrtc.so.13" "$libraries"
    local -x DOUBLE_ARCHITECTURE=$1 XDG_CACHE_HOME=$scratch/cache
    leaves "real_cubins == 1 && cuModuleGetFunction > 10" \
        doubled bench "$mnist" --runs 1 --warmup 0 --devices cuda0 &&
        leaves "real_cubins == 1 && cuModuleGetFunction == 1" \
            doubled bench --workload cholesky --size 1 --runs 1 --warmup 0 --devices cuda0
}

# The loader must not be left to search for NVRTC's other half, as it knows only the system's folders.
finds_the_builtins() {
    local libraries=$scratch/real
    local -x LD_DEBUG=libs XDG_CACHE_HOME=$scratch/unused
    doubled bench --workload cholesky --size 1 --runs 1 --warmup 0 --devices cuda0 2>"$scratch/loader" &&
        grep 'calling init: .*libnvrtc-builtins' "$scratch/loader" &&
        ! grep 'find library=libnvrtc-builtins' "$scratch/loader"
}

# NVML's library comes only with a driver, and the driver's stub only with a whole toolkit.
finds_its_functions() {
    local prefixes='cublas|cudnn|cusolver|nvrtc' files
    mapfile -t files < <(find -L "$real" "$MOTLEY_SOURCE/build/deps/cuda" -maxdepth 2 \
        -regex ".*/lib\(cublas\|cudnn\|cusolver\|nvrtc\).*\.so\.[0-9]+" -o -name libcuda.so)
    [[ ${files[*]} != *libcuda.so* ]] || prefixes+='|cu'
    strings "$module" | grep -E "^($prefixes)[A-Z][A-Za-z0-9_]*$" | sort -u >"$scratch/named"
    # What the double has of these is what the plugin looks up; the rest are words of its messages.
    nm -D --defined-only "$libraries/libcuda.so.1" | awk '{ print $3 }' | sort |
        comm -12 - "$scratch/named" >"$scratch/wanted"
    nm -D --defined-only "${files[@]}" | awk '{ sub(/@.*/, "", $3); print $3 }' | sort -u |
        comm -13 - "$scratch/wanted" >"$scratch/missing"
    (($(wc -l <"$scratch/wanted") > 60)) && ! grep . "$scratch/missing"
}

warm=(bench "$mnist" --runs 8 --warmup 0 --devices cuda0)

tf32_needs_consent() {
    exits_with 4 allow_lower_precision doubled "${warm[@]}" --set plugins.cuda.tf32=true &&
        leaves "tf32 > 0" doubled "${warm[@]}" --set plugins.cuda.tf32=true \
            --set allow_lower_precision=true
}

does_without() {
    with "DOUBLE_FAIL=$1" leaves "$2" exits_with 0 "$3" doubled check "$models/mnist" --devices cuda0
}

leaves_cudnn_alone_without_cublaslt() {
    local all=$libraries
    local libraries=$scratch/broken
    mkdir -p "$libraries"
    ln -s "$all"/* "$libraries"
    rm "$libraries/libcublasLt.so.13"
    : >"$libraries/libcublasLt.so.13"
    leaves "cudnnCreate == 0" exits_with 0 "cuBLASLt is missing" \
        doubled check "$models/mnist" --devices cuda0
}

adds_its_own_input() {
    bash "$MOTLEY_SOURCE/tests/support/python.sh" "$MOTLEY_SOURCE/tests/cuda/residual.py" \
        "$scratch/residual" &&
        leaves "added_in_place == 1" doubled check "$scratch/residual" --devices cuda0
}

# The case's data sets come again and again in one session, so the later runs are replays.
replays_are_right() {
    local copy=$scratch/repeated sets=("$models"/mnist/test_data_set_*)
    mkdir -p "$copy"
    cp "$mnist" "$copy"
    for run in {0..7}; do
        cp -r --no-preserve=mode "${sets[run % ${#sets[@]}]}" "$copy/test_data_set_$run"
    done
    leaves "cuGraphLaunch >= 5 && cuGraphInstantiateWithFlags <= 2" \
        doubled check "$copy" --devices cuda0
}

expect "NVIDIA's libraries have every function that the plugin looks up" finds_its_functions
expect "real models are right, on the libraries and without TF32" \
    leaves "cudnnConvolutionBiasActivationForward > 0 && fused_products > 0 && tf32 == 0" \
    doubled check "${cases[@]}" --devices cuda0
expect "they are right over two GPUs" \
    leaves "cuMemcpyPeerAsync > 0" doubled check "${cases[@]:0:2}" --devices cuda --policy round-robin
expect "they are right on a GPU that is too small for them" \
    leaves "cuMemFree_v2 > 0" doubled check "${cases[@]:0:3}" --prefer cuda0 \
    --set plugins.cuda.memory_limit=64KiB
expect "a warm region is one launch, and right" replays_are_right
expect "unless graphs are off" \
    leaves "cuStreamBeginCapture_v2 == 0" doubled "${warm[@]}" --set plugins.cuda.graphs=false
expect "a region that cannot be recorded still runs, with a warning" \
    with "DOUBLE_FAIL=cuStreamEndCapture 1 901" leaves "cuStreamBeginCapture_v2 == 1" \
    exits_with 0 "cannot be recorded" doubled "${warm[@]}"
expect "TF32 needs the user's consent" tf32_needs_consent
expect "without cuDNN it is right, with a warning" \
    does_without "cudnnCreate 0 1001" "cudnnConvolutionForward == 0" "slower kernels"
expect "without cuBLASLt too" does_without "cublasLtCreate 0 1" "cublasLtMatmul == 0" "slower kernels"
expect "a fusion that cuDNN refuses is done apart" \
    does_without "cudnnConvolutionBiasActivationForward 0 3000" "cudnnConvolutionForward > 0" "1 passed"
expect "so is one that lets what lay in the output through" \
    with DOUBLE_READS_ADDEND=1 leaves "cudnnConvolutionForward > 0" \
    doubled check "$models/mnist" --devices cuda0
expect "a convolution that lets what lay in its workspace through is not used, with a warning" \
    with DOUBLE_READS_WORKSPACE=1 exits_with 0 "cuDNN does not give zeros" \
    doubled check "$models/mnist" --devices cuda0
expect "a convolution that adds its own input is fused, and right" adds_its_own_input
expect "cuDNN is not started without the cuBLASLt that it needs" leaves_cudnn_alone_without_cublaslt
expect "a fault in cuDNN's planning is a warning" does_without \
    "cudnnGetConvolutionForwardAlgorithm_v7 0 1008" "cudnnConvolutionForward == 0" "slower kernels"
expect "and one in cuBLASLt's" \
    does_without "cublasLtMatmulAlgoGetHeuristic 0 3" "cublasLtMatmul == 0" "slower kernels"
expect "it passes the conformance kit" \
    with CUDA_VISIBLE_DEVICES=0 with DOUBLE_REPORT= doubled plugin check "$module" \
    --timeout 10min
expect "the real NVRTC compiles every kernel for sm_80" compiles_for 80
expect "and for sm_90" compiles_for 90
expect "its builtins are loaded from beside it" finds_the_builtins
finish
