//! What a project says about itself: config, stack, checks and set-up.
