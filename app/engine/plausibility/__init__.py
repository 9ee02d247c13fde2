"""Whether a value can be true. Cohorts, forms and devices all ask here, and keep no rules."""
