package config

import (
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func TestTheManualHasEveryArgumentAndFunction(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	mentions := func(heading string, names ...string) {
		_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		for _, name := range names {
			if !strings.Contains(section, "`"+name+"`") && !strings.Contains(section, "`"+name+"(") {
				t.Errorf("the section on %s lacks %s", heading, name)
			}
		}
	}
	l := &loader{reported: map[hcl.Range]int{}}
	for heading, decode := range map[string]func(*block){
		"backend": func(b *block) { decodeBackend(b) }, "executor": func(b *block) { decodeExecutor(b) },
		"queue": func(b *block) { decodeQueue(b) }, "schedule": func(b *block) { decodeSchedule(b) },
		"signing": func(b *block) { decodeSigning(b) }, "host": func(b *block) { decodeHost(b) },
		"backoff": func(b *block) { decodeBackoff(b) }, "rotate": new(Rotate).decode,
	} {
		b := l.newBlock(&hclsyntax.Block{Body: &hclsyntax.Body{}})
		decode(b)
		mentions(heading, append(b.arguments, b.blocks...)...)
	}
	for name := range l.functions("") {
		mentions("Functions", name)
	}
}
