"""Styles and the chart library (Chart.js), for both the console and the report."""
