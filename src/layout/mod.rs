//! CuTe's layout algebra. Knows nothing of any language.
