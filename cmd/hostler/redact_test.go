package main

import (
	"strings"
	"testing"
)

func TestRedactVars(t *testing.T) {
	const commandLine = "hostler --var a=b=c run --var=key=sécret --queue x=y --var empty= --var nameless --var"
	const expected = "hostler --var a=*** run --var=key=******* --queue x=y --var empty= --var ******** --var"
	if actual := strings.Join(redactVars(strings.Fields(commandLine)), " "); actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
