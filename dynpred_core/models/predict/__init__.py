"""From a request about patients to tables of risks, forecasts and twins, for any model."""
