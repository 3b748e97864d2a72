package platform

import "al.essio.dev/pkg/shellescape"

// Command returns a line for a shell, in which each of the words stays one word whatever it holds.
func Command(words ...string) string { return shellescape.QuoteCommand(words) }
