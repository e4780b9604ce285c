package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/hostler-dev/hostler/internal/text"
)

// parentIndex maps the name of an argument or a nested block to a description of each
// block that accepts it.
type parentIndex map[string][]string

// buildParentIndex decodes an empty block of each type, and records what the decoder
// asks for. A list of names could not stay in step with the decoders.
func buildParentIndex() parentIndex {
	index, scratch := parentIndex{}, &loader{reported: map[hcl.Range]int{}}
	var add func(description string, decode func(*block))
	add = func(description string, decode func(*block)) {
		b := scratch.newBlock(&hclsyntax.Block{Body: &hclsyntax.Body{}})
		b.visitNested = func(name string, decode func(*block)) { add("the "+name+" block of "+description, decode) }
		decode(b)
		for _, name := range slices.Concat(b.arguments, b.blocks) {
			index[name] = append(index[name], description)
		}
	}
	add("a backend block", func(b *block) { decodeBackend(b) })
	add("an executor block", func(b *block) { decodeExecutor(b) })
	add("a queue block", func(b *block) { b.argument("for_each"); decodeQueue(b) })
	add("a schedule block", func(b *block) { b.argument("for_each"); decodeSchedule(b) })
	add("the signing block", func(b *block) { decodeSigning(b) })
	add("the host block", func(b *block) { decodeHost(b) })
	add("a variable block", func(b *block) { scratch.decodeVariable(b) })
	return index
}

// explain returns the end of the message for a name that is not in known: where it
// belongs, else the known name that it resembles, else "".
func (index parentIndex) explain(name string, known []string) string {
	// A missing plural, as in "delay" for "delays", is more likely than a wrong block.
	if len(index[name]) == 0 || slices.Contains(known, name+"s") {
		return text.Suggest(name, known)
	}
	return "; it belongs in " + strings.Join(index[name], " or ")
}

// explainUnknownName is [parentIndex.explain], with the settings of the built-in plugins.
func (l *loader) explainUnknownName(name string, known []string) string {
	if l.parents == nil {
		l.parents = buildParentIndex()
		for _, setting := range slices.Compact(slices.Sorted(slices.Values(l.options.BuiltinSettings))) {
			l.parents[setting] = append(l.parents[setting], "the config block of an executor block")
		}
	}
	return l.parents.explain(name, known)
}

// explainUnknownArgument returns the end of the message for an argument that b does not accept.
func (b *block) explainUnknownArgument(name string) string {
	explanation := b.loader.explainUnknownName(name, slices.Concat(b.arguments, b.blocks))
	switch {
	case explanation == "" && slices.Contains(b.blocks, "config"):
		return "; a plugin's own settings belong in the executor's config block"
	case slices.Contains(b.arguments, "payload") && slices.Contains(b.loader.options.BuiltinSettings, name):
		return explanation + ", or in payload if the executor takes it from each job"
	}
	return explanation
}

// explainUnknownBlock returns the end of the message for a block whose type is not in known.
func (l *loader) explainUnknownBlock(blockType string, known []string) string {
	if slices.Contains(blockTypes, blockType) {
		return "; it belongs at the top level, outside any block"
	}
	return l.explainUnknownName(blockType, known)
}
