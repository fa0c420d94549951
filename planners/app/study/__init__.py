"""What the front ends work out and put into words. It knows neither pygame nor click."""
