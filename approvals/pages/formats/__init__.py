"""Drawing an argument as what the policy says it is. The sandbox imports these modules, so none of them uses Django."""
