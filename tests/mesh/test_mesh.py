"""One computation on several ranks. scripts/test-mesh has the slower cases."""

import harness

harness.run_folder(__file__, "suite")
