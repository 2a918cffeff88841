"""This machine's working trees and sessions: what is running in them, and whose work they hold."""
