"""The car site: its series and pages, and the people who read them."""
