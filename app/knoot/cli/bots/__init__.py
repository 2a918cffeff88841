"""What a person sees of the bots that they host: plain lines, panes, and set-up questions."""
