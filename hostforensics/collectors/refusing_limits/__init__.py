"""The limits that refuse a job's requests, and so leave no kill behind to show that they did."""
