package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/hostler-dev/hostler/job"
)

var (
	namedBlocks = []string{"backend", "executor", "queue", "schedule", "variable"}
	blockTypes  = slices.Concat(namedBlocks, []string{"signing", "host", "locals"})
)

// declared is a top-level block and what it says.
type declared[T any] struct {
	*block
	value T
}

// table holds the blocks of one type.
type table[T any] struct {
	list   []*declared[T]
	byName map[string]*declared[T]
	// unexpanded holds the blocks whose for_each could not be evaluated.
	unexpanded []*declared[T]
}

// find returns nil if no block has the name, and none might have.
func (t *table[T]) find(name string) *declared[T] {
	if d := t.byName[name]; d != nil {
		return d
	}
	for _, d := range t.unexpanded {
		if strings.HasPrefix(name, d.name+"-") {
			return d
		}
	}
	return nil
}

func (t *table[T]) add(b *block, decode func(*block) T) {
	d := &declared[T]{block: b, value: decode(b)}
	b.finish()
	if first := t.byName[b.name]; first != nil {
		b.loader.report(b.start, "%s is already declared at %s", b.title, place(first.start))
		return
	}
	if t.byName == nil {
		t.byName = map[string]*declared[T]{}
	}
	t.list, t.byName[b.name] = append(t.list, d), d
}

// addEach adds the block, or an instance for each element of its for_each.
func (t *table[T]) addEach(syntax *hclsyntax.Block, l *loader, decode func(*block) T) {
	b := l.newBlock(syntax)
	var elements []element
	if read(b, "for_each", &elements, asElements) && l.instances+len(elements) > maxBlocks {
		b.refuse("for_each", "for_each makes more than the limit of %d blocks", maxBlocks)
	}
	switch {
	case !b.has("for_each") && b.body.Attributes["for_each"] != nil:
		b.refuse("for_each", "for_each is null; write [] for no blocks")
	case !b.has("for_each"):
		t.add(b, decode)
	case !b.sound("for_each"):
		t.unexpanded = append(t.unexpanded, &declared[T]{block: b})
	default:
		l.instances += len(elements)
		for _, e := range elements {
			instance := l.newBlock(syntax)
			instance.name += "-" + e.key
			instance.title = syntax.Type + " " + quote(instance.name)
			instance.each = cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(e.key), "value": e.value})
			instance.argument("for_each")
			if checkName(instance, "for_each") {
				t.add(instance, decode)
			}
		}
	}
}

// element is what `each` stands for in one instance.
type element struct {
	key   string
	value cty.Value
}

func asElements(collection cty.Value) ([]element, error) {
	errShape := errors.New("must be a map, or a list of strings or numbers")
	if !collection.CanIterateElements() {
		return nil, errShape
	}
	var elements []element
	for key, value := range collection.Elements() {
		if isList(collection.Type()) {
			key = value
		}
		if key.IsNull() {
			return nil, errShape
		}
		name, err := asText(key)
		if err != nil {
			return nil, errShape
		}
		elements = append(elements, element{key: name, value: value})
	}
	return elements, nil
}

// checkName holds every block's name to the rule for queues, since all of them end
// up in keys, ids and logs.
func checkName(b *block, argument string) bool {
	if job.CheckQueueName(b.name) == nil {
		return true
	}
	b.refuse(argument, `a name must be 1 to %d letters, digits, "_" and, after the first, "-" and "."`, job.MaxQueueName)
	return false
}

// declare decodes every block, after the locals and variables of all files.
func (l *loader) declare(bodies []*hclsyntax.Body) {
	var blocks []*hclsyntax.Block
	for _, body := range bodies {
		for name, argument := range body.Attributes {
			l.report(argument.NameRange, "argument %q is outside any block%s", name, l.explainUnknownName(name, nil))
		}
		for _, syntax := range body.Blocks {
			switch {
			case !slices.Contains(blockTypes, syntax.Type):
				l.report(syntax.TypeRange, "unknown block %q%s", syntax.Type, l.explainUnknownName(syntax.Type, blockTypes))
			case !l.checkLabels(syntax, slices.Contains(namedBlocks, syntax.Type)):
			case syntax.Type == "locals":
				l.budget.meter(syntax)
				l.declareLocals(syntax)
			case syntax.Type == "variable":
				l.declareVariable(syntax)
			default:
				l.budget.meter(syntax)
				blocks = append(blocks, syntax)
			}
		}
	}
	l.checkDefinitions()
	for _, syntax := range blocks {
		b := l.newBlock(syntax)
		if len(syntax.Labels) > 0 && !checkName(b, "") {
			continue
		}
		switch syntax.Type {
		case "backend":
			l.backends.add(b, decodeBackend)
		case "executor":
			l.executors.add(b, decodeExecutor)
		case "queue":
			l.queues.addEach(syntax, l, decodeQueue)
		case "schedule":
			l.schedules.addEach(syntax, l, decodeSchedule)
		case "signing":
			l.signing.add(b, decodeSigning)
		case "host":
			l.host.add(b, decodeHost)
		}
	}
}
