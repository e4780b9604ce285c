package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// result is what an expression came to. Its value is not known if a mistake was
// reported, or if something is absent.
type result struct {
	value cty.Value
	// absent lists what this machine or command line lacks: environment variables,
	// files and values for variables. Whoever needs the value reports them.
	absent []Problem
}

var failed = result{value: cty.DynamicVal}

func (r result) known() bool { return r.value.IsWhollyKnown() }

// evaluate takes the value of `each`, which is cty.NilVal outside for_each.
func (l *loader) evaluate(expr hclsyntax.Expression, each cty.Value) result {
	if l.budget.left < 0 {
		return failed
	}
	ctx, absent, ok := l.scope(expr, each)
	if !ok {
		return failed
	}
	value, diags := l.budget.evaluate(expr, ctx)
	if l.budget.left < 0 {
		l.report(expr.Range(), "%v", errTooMuch)
		return failed
	}
	for _, d := range diags {
		problem, isAbsent := l.explain(d, expr.Range())
		if isAbsent {
			absent = append(absent, problem)
		} else {
			l.report(problem.Range, "%s", problem.Message)
		}
	}
	if diags.HasErrors() || !value.IsWhollyKnown() {
		// Some of cty's functions answer a null with an unknown value, and no error.
		if len(absent) == 0 && len(l.problems.List) == 0 {
			l.report(expr.Range(), "this has no value; a function in it may have been given null")
		}
		return result{value: cty.DynamicVal, absent: distinct(absent)}
	}
	return result{value: value}
}

// scope evaluates the locals and variables that expr refers to, and no others.
func (l *loader) scope(expr hclsyntax.Expression, each cty.Value) (ctx *hcl.EvalContext, absent []Problem, ok bool) {
	ctx = l.files[expr.Range().Filename].context
	references := expr.Variables()
	if len(references) == 0 {
		return ctx, nil, true
	}
	ok = true
	used := map[string]map[string]cty.Value{"var": {}, "local": {}}
	for _, reference := range references {
		root, name, at := reference.RootName(), firstStep(reference), reference.SourceRange()
		definitions := l.definitions[root]
		switch {
		case root == "each" && each != cty.NilVal:
			continue
		case root == "each":
			l.report(at, "each is set only in a block that has for_each")
		case definitions == nil || name == "":
			// The word is left out: it may be a key that lacks its quotes.
			if sequence := l.findEnclosingSequence(at); sequence != nil {
				l.report(at, `a bare word is not a value; %s, or use var.NAME, local.NAME or env("NAME") in it`, sequence.hint)
			} else {
				l.report(at, "a bare word is not a value: put text in quotes, or write var.NAME or local.NAME")
			}
		case definitions[name] == nil:
			l.report(at, "%s.%s is not declared%s", root, name, suggestKey(l, name, definitions))
		default:
			r := l.resolve(definitions[name], at)
			used[root][name] = r.value
			absent = append(absent, r.absent...)
			continue
		}
		ok = false
	}
	ctx = ctx.NewChild()
	ctx.Variables = map[string]cty.Value{"var": cty.ObjectVal(used["var"]), "local": cty.ObjectVal(used["local"]), "each": each}
	return ctx, absent, ok
}

func firstStep(reference hcl.Traversal) string {
	if len(reference) < 2 {
		return ""
	}
	switch step := reference[1].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

var quoted = regexp.MustCompile("(?s)[\"'`].*[\"'`]")

// explain words a diagnostic without the values that HCL and cty may quote, since
// any of them can be a password.
func (l *loader) explain(d *hcl.Diagnostic, at hcl.Range) (problem Problem, absent bool) {
	if d.Subject != nil {
		at = *d.Subject
	}
	message := sentence(d.Summary, d.Detail)
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d); ok && call.FunctionCallError() != nil {
		err := call.FunctionCallError()
		if own, ok := errors.AsType[*callError](err); ok {
			return Problem{Range: at, Message: own.message}, own.absent
		}
		cause, _, _ := strings.Cut(quoted.ReplaceAllString(err.Error(), "the value"), ":")
		message = fmt.Sprintf("%s failed: %s", call.CalledFunctionName(), cause)
	} else if unknown, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](d); ok {
		name := unknown.CalledFunctionName()
		message = fmt.Sprintf("unknown function %q%s", name, suggestKey(l, name, l.files[at.Filename].context.Functions))
	} else if d.Summary == "Duplicate object key" {
		message = "two elements of this for expression have the same key"
	}
	return Problem{Range: at, Message: message}, false
}

// quote shows a value that ought to be a name or a path, unless it looks like a
// URL that was put in the wrong place.
func quote(s string) string {
	const maxShown = 200
	if len(s) > maxShown || strings.Contains(s, "://") || strings.Contains(s, "@") {
		return `"..."`
	}
	return fmt.Sprintf("%q", s)
}
