//! Worthless credentials, where they are planted, and how they are recognised again.
