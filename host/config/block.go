package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// block is a block being decoded, or one instance of a block with for_each.
// Asking for an argument is what makes it a known one.
type block struct {
	loader *loader
	body   *hclsyntax.Body
	start  hcl.Range
	name   string
	// title names this instance in messages, and written the block as a whole.
	title, written string
	each           cty.Value
	// outer is the top-level block: b itself, unless b is nested.
	outer *block

	arguments, blocks []string
	// given lists the arguments that are not null, even those with bad values.
	given []string
	// wrong lists those whose values could not be had or were refused.
	wrong  []string
	absent []Problem
	// needed is set if the command cannot do without the block.
	needed bool
	// visitNested, if set, receives the decoder of each type of nested block.
	visitNested func(name string, decode func(*block))
}

func (l *loader) newBlock(syntax *hclsyntax.Block) *block {
	b := &block{loader: l, body: syntax.Body, start: syntax.TypeRange, title: syntax.Type}
	if len(syntax.Labels) > 0 {
		b.name = syntax.Labels[0]
		b.title += " " + quote(b.name)
	}
	b.written, b.outer = b.title, b
	return b
}

// argument returns nil if the block does not have it.
func (b *block) argument(name string) *hclsyntax.Attribute {
	b.arguments = append(b.arguments, name)
	return b.body.Attributes[name]
}

// value reports false if the argument is unset or null, or cannot be evaluated.
func (b *block) value(name string) (cty.Value, bool) {
	if b.argument(name) == nil {
		return cty.NilVal, false
	}
	r := b.evaluateArgument(name)
	if r.value.IsNull() {
		return r.value, false
	}
	b.given = append(b.given, name)
	if !r.known() {
		b.wrong = append(b.wrong, name)
		b.outer.absent = append(b.outer.absent, r.absent...)
	}
	return r.value, r.known()
}

// read stores an argument in target and reports whether it did. An argument that
// is unset, null or wrong leaves the default there.
func read[T any](b *block, name string, target *T, parse parser[T]) bool {
	value, ok := b.value(name)
	if !ok {
		return false
	}
	parsed, err := parse(value)
	if err != nil {
		b.refuse(name, "%s %v", name, err)
		return false
	}
	*target = parsed
	return true
}

// require is read for an argument that has no default.
func require[T any](b *block, name string, target *T, parse parser[T]) bool {
	ok := read(b, name, target, parse)
	if !b.has(name) {
		b.wrong = append(b.wrong, name)
		b.loader.report(b.at(name), "missing argument %q in %s", name, b.written)
	}
	return ok
}

func (b *block) has(name string) bool { return slices.Contains(b.given, name) }

// sound reports whether none of the arguments is wrong, so that checks which
// build on them will not report the same mistake in other words.
func (b *block) sound(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(b.wrong, name) })
}

// at returns where an argument or a nested block is, else where b starts.
func (b *block) at(name string) hcl.Range {
	if argument := b.body.Attributes[name]; argument != nil {
		return argument.NameRange
	}
	for _, nested := range b.body.Blocks {
		if nested.Type == name {
			return nested.TypeRange
		}
	}
	return b.start
}

// refuse reports a problem at an argument.
func (b *block) refuse(name, format string, args ...any) {
	b.wrong = append(b.wrong, name)
	b.loader.report(b.at(name), "%s: %s", b.title, fmt.Sprintf(format, args...))
}

// nested decodes the block of the given type, if there is one.
func (b *block) nested(name string, decode func(*block)) {
	b.blocks = append(b.blocks, name)
	if b.visitNested != nil {
		b.visitNested(name, decode)
	}
	var first *block
	for _, syntax := range b.body.Blocks {
		switch {
		case syntax.Type != name:
		case first != nil:
			b.loader.report(syntax.TypeRange, "%s is already declared at %s", first.written, place(first.start))
		default:
			b.loader.checkLabels(syntax, false)
			first = &block{
				loader: b.loader, body: syntax.Body, start: syntax.TypeRange, each: b.each, outer: b.outer,
				title: name + " of " + b.title, written: name + " of " + b.written,
			}
			decode(first)
			first.finish()
		}
	}
}

// finish reports whatever nothing asked for.
func (b *block) finish() {
	l := b.loader
	for name, argument := range b.body.Attributes {
		switch {
		case slices.Contains(b.arguments, name):
		case slices.Contains(b.blocks, name):
			l.report(argument.NameRange, `%s in %s is a block: write %s { ... }, without "="`, name, b.written, name)
		default:
			l.report(argument.NameRange, "unknown argument %q in %s%s", name, b.written, b.explainUnknownArgument(name))
		}
	}
	for _, nested := range b.body.Blocks {
		switch name := nested.Type; {
		case slices.Contains(b.blocks, name):
		case slices.Contains(b.arguments, name):
			l.report(nested.TypeRange, "%s in %s is an argument: write %s = ...", name, b.written, name)
		default:
			l.report(nested.TypeRange, "unknown block %q in %s%s", name, b.written, l.explainUnknownBlock(name, b.blocks))
		}
	}
}

func (l *loader) checkLabels(syntax *hclsyntax.Block, named bool) bool {
	switch {
	case named && len(syntax.Labels) != 1:
		l.report(syntax.TypeRange, `%s takes one name: write %s "NAME" { ... }`, syntax.Type, syntax.Type)
	case !named && len(syntax.Labels) != 0:
		l.report(syntax.TypeRange, "%s takes no name: write %s { ... }", syntax.Type, syntax.Type)
	default:
		return true
	}
	return false
}

// freeArguments returns, in order, the arguments of a block that takes any name.
func (l *loader) freeArguments(body *hclsyntax.Body) []*hclsyntax.Attribute {
	for _, nested := range body.Blocks {
		advice := fmt.Sprintf(": write %s = { ... }", nested.Type)
		if slices.Contains(blockTypes, nested.Type) || nested.Type == "rotate" || nested.Type == "backoff" {
			advice = l.explainUnknownBlock(nested.Type, nil)
		}
		l.report(nested.TypeRange, "no block can be here%s", advice)
	}
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.NameRange.Start.Byte, b.NameRange.Start.Byte)
	})
}
