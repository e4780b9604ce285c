package main

import (
	"slices"
	"strings"
)

// redactVars returns a command line with asterisks in place of each --var value.
func redactVars(args []string) []string {
	redacted := slices.Clone(args)
	for index, argument := range args {
		pair, isVar := strings.CutPrefix(argument, "--var=")
		if isVar || index > 0 && args[index-1] == "--var" {
			valueLength := len(pair) - strings.IndexByte(pair, '=') - 1
			redacted[index] = argument[:len(argument)-valueLength] + strings.Repeat("*", valueLength)
		}
	}
	return redacted
}
