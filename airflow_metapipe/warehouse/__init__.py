"""The warehouses, behind one small protocol, and the job state that they hold."""
