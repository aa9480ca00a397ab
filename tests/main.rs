//! The one integration test binary, with a module for each topic.

mod suite {
    mod support;

    mod action;
    mod audit;
    mod baseline;
    #[cfg(all(timed_loops, target_os = "linux"))]
    mod bench;
    mod cases;
    mod contracts;
    mod layers;
    mod library;
    mod listings;
    mod progress;
    mod proofs;
    mod saved_runs;
    mod soundness;
    mod usage;
    mod verify;
}
