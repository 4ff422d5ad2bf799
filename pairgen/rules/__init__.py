"""Matching the rules, codes and keywords of labels against records."""
