package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// definition is a local or a variable. It is computed once, when first used, so
// the order of blocks and files does not matter.
type definition struct {
	// title is how expressions refer to it.
	title   string
	at      hcl.Range
	compute func() result
	started bool
	// result is the value, and verbatimResult that for the verbatimArguments.
	result, verbatimResult *result
}

func (l *loader) define(root, name string, at hcl.Range, compute func() result) {
	d := &definition{title: root + "." + name, at: at, compute: compute}
	if first := l.definitions[root][name]; first != nil {
		l.report(at, "%s is already declared at %s", d.title, place(first.at))
		return
	}
	l.definitions[root][name] = d
	l.defined = append(l.defined, d)
}

func (l *loader) resolve(d *definition, from hcl.Range) result {
	const maxChain = 1000
	cached := &d.result
	if l.verbatim && d.result != nil && d.result.known() {
		cached = &d.verbatimResult
	}
	switch {
	case *cached != nil:
		return **cached
	case d.started:
		l.report(from, "%s depends on itself", d.title)
		return failed
	case l.chain == maxChain:
		l.report(from, "%s is reached through more than the limit of %d other locals", d.title, maxChain)
		return failed
	}
	d.started = true
	l.chain++
	r := d.compute()
	l.chain--
	d.started, *cached = false, &r
	return r
}

func (l *loader) declareLocals(syntax *hclsyntax.Block) {
	for _, argument := range l.freeArguments(syntax.Body) {
		l.define("local", argument.Name, argument.NameRange, func() result { return l.evaluate(argument.Expr, cty.NilVal) })
	}
}

func (l *loader) declareVariable(syntax *hclsyntax.Block) {
	if fallback := syntax.Body.Attributes["default"]; fallback != nil {
		l.budget.meter(fallback)
	}
	l.define("var", syntax.Labels[0], syntax.TypeRange, func() result {
		b := l.newBlock(syntax)
		defer b.finish()
		return l.decodeVariable(b)
	})
}

func (l *loader) decodeVariable(b *block) result {
	read(b, "description", new(string), asText)
	want, typed := cty.DynamicPseudoType, b.argument("type")
	if typed != nil {
		var diags hcl.Diagnostics
		if want, diags = typeexpr.TypeConstraint(typed.Expr); diags.HasErrors() {
			b.refuse("type", "type must be string, number, bool, any, or one such as list(string) or map(number), without quotes")
			b.argument("default")
			return failed
		}
	}
	r := result{value: cty.DynamicVal, absent: []Problem{{Range: b.start, Message: fmt.Sprintf(
		"variable %q has no value; pass --var %s=VALUE, or give it a default", b.name, b.name)}}}
	if fallback := b.argument("default"); fallback != nil {
		if r = l.evaluate(fallback.Expr, cty.NilVal); r.known() {
			var err error
			if r.value, err = convertTo(r.value, want); err != nil {
				b.refuse("default", "default %v", err)
				return failed
			}
		}
	}
	given, ok := l.options.Vars[b.name]
	if !ok {
		return r
	}
	value, err := l.parseVariable(given, want, r.value.Type())
	if err != nil {
		b.refuse("type", "the value of --var %s %v", b.name, err)
		return failed
	}
	return result{value: value}
}

// parseVariable reads a value from the command line: a collection as HCL, and
// anything else as it is. Without a declared type, the default's decides.
func (l *loader) parseVariable(given string, want, fallback cty.Type) (cty.Value, error) {
	shape := want
	if want == cty.DynamicPseudoType {
		shape = fallback
	}
	if shape.IsPrimitiveType() || shape == cty.DynamicPseudoType {
		return convertTo(cty.StringVal(l.trimExternalText(given)), shape)
	}
	if !checkNesting(hclsyntax.LexConfig([]byte(given), "", hcl.InitialPos)).HasErrors() {
		if expr, diags := hclsyntax.ParseExpression([]byte(given), "", hcl.InitialPos); !diags.HasErrors() {
			l.budget.meter(expr)
			if value, diags := l.budget.evaluate(expr, nil); !diags.HasErrors() {
				return convertTo(value, want)
			}
		}
	}
	return cty.NilVal, errors.New(`must be written in HCL, as in ["a", "b"] or { a = 1 }`)
}

// checkDefinitions finds the mistakes in those that nothing uses, too.
func (l *loader) checkDefinitions() {
	for _, d := range l.defined {
		l.resolve(d, d.at)
	}
	for _, name := range slices.Sorted(maps.Keys(l.options.Vars)) {
		if l.definitions["var"][name] == nil {
			l.report(hcl.Range{}, "--var %s names no variable block%s", quote(name), suggestKey(l, name, l.definitions["var"]))
		}
	}
}
