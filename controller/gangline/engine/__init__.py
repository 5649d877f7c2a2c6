"""The decisions: pure and synchronous. Live scheduling and simulation both drive `Scheduler`."""
