"""Any argument becomes checked data here, or an error that names its cause."""
