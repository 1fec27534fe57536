"""Documents, their pipelines and schemas; analytics, their context and their models."""
