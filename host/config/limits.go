package config

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// The limits of a configuration. docs/limits.md lists them.
const (
	maxFileSize   = 1 << 20
	maxFolderSize = 8 << 20
	maxNesting    = 64
	maxOperators  = 1000
	maxBlocks     = 20_000
	// maxValues bounds evaluation as a whole. Text counts as one value for each
	// bytesPerValue.
	maxValues     = 2_000_000
	bytesPerValue = 64
	// maxExponent, in bits, allows numbers of 300 digits.
	maxExponent = 1024
)

var (
	errTooMuch   = fmt.Errorf("the configuration computes more than the limit of %d values", maxValues)
	errTooDeep   = fmt.Errorf("nested more deeply than the limit of %d levels", maxNesting)
	errBigNumber = errors.New("a number here is infinite, or has more than 300 digits")
)

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace: hclsyntax.TokenCBrace, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen: hclsyntax.TokenCParen, hclsyntax.TokenOQuote: hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:       hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// checkNesting refuses what would take HCL's parser, which has no limit of its
// own, too deep: brackets, and chains of operators, each of which is a level.
// It takes the results of hclsyntax.LexConfig.
func checkNesting(tokens hclsyntax.Tokens, diags hcl.Diagnostics) hcl.Diagnostics {
	type level struct {
		closer hclsyntax.TokenType
		// outside is the count of operators where the level opened.
		outside int
	}
	levels, operators := []level{{closer: hclsyntax.TokenEOF}}, 0
	for _, token := range tokens[:len(tokens)-1] {
		top := levels[len(levels)-1]
		switch token.Type {
		case top.closer:
			levels, operators = levels[:len(levels)-1], top.outside
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators = top.outside
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl:
			operators++
		}
		if closer, opens := closers[token.Type]; opens {
			levels = append(levels, level{closer: closer, outside: operators})
		}
		switch {
		case len(levels) > maxNesting+1:
			return append(diags, diagnose(token.Range, errTooDeep)...)
		case operators > maxOperators:
			return append(diags, diagnose(token.Range, fmt.Errorf("an expression has more than the limit of %d operators", maxOperators))...)
		}
	}
	return diags
}

// limitExceeded marks the diagnostics that are about a limit, not about syntax.
type limitExceeded struct{}

func diagnose(at hcl.Range, err error) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: err.Error(), Subject: &at, Extra: limitExceeded{}}}
}

// budget is how many more values evaluation may handle. A few lines can describe
// a value of any size, by loops within loops or by doubling a local.
type budget struct{ left int }

// spend charges for a value, and refuses one that is too large in any way.
func (b *budget) spend(value cty.Value, depth int) error {
	b.left--
	switch {
	case depth > maxNesting:
		return errTooDeep
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		b.left -= len(value.AsString()) / bytesPerValue
	case value.Type() == cty.Number:
		if n := value.AsBigFloat(); n.IsInf() || max(n.MantExp(nil), -n.MantExp(nil)) > maxExponent {
			return errBigNumber
		}
	case value.CanIterateElements():
		for _, element := range value.Elements() {
			if err := b.spend(element, depth+1); err != nil {
				return err
			}
		}
	}
	if b.left < 0 {
		return errTooMuch
	}
	return nil
}

// meter makes the parts of node that can multiply values pay for them.
func (b *budget) meter(node hclsyntax.Node) {
	wrap := func(parts ...*hclsyntax.Expression) {
		for _, part := range parts {
			if *part != nil {
				*part = metered{&hclsyntax.ParenthesesExpr{Expression: *part, SrcRange: (*part).Range()}, b}
			}
		}
	}
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		switch e := node.(type) {
		case *hclsyntax.ForExpr:
			wrap(&e.CollExpr, &e.KeyExpr, &e.ValExpr)
		case *hclsyntax.BinaryOpExpr:
			wrap(&e.LHS, &e.RHS)
		case *hclsyntax.ConditionalExpr:
			wrap(&e.TrueResult, &e.FalseResult)
		case *hclsyntax.FunctionCallExpr:
			for i := range e.Args {
				wrap(&e.Args[i])
			}
		case *hclsyntax.TemplateExpr:
			for i := 0; i < len(e.Parts) && !e.IsStringLiteral(); i++ {
				wrap(&e.Parts[i])
			}
		}
		return nil
	})
}

// metered has parentheses around its expression so that walks still visit it.
type metered struct {
	*hclsyntax.ParenthesesExpr
	budget *budget
}

func (m metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	return m.budget.evaluate(m.Expression, ctx)
}

func (b *budget) evaluate(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if b.left < 0 {
		return cty.DynamicVal, diagnose(expr.Range(), errTooMuch)
	}
	value, diags := expr.Value(ctx)
	if err := b.spend(value, 0); err != nil {
		return cty.DynamicVal, diagnose(expr.Range(), err)
	}
	// A loop repeats its body's mistakes for every element.
	return value, diags[:min(len(diags), maxPerPlace)]
}
