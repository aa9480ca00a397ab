//! The one integration test binary, with a module for each topic.

mod suite {
    mod support;

    mod usage;
}
