"""The service against its peers (`cost`), under strain (`strain`) and at start (`startup`)."""
