package datafile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ensure/ensure/internal/errs"
)

// parseYAML returns nil for a file with no content.
func parseYAML(text []byte, limits budget) (*Node, error) {
	var root *Node
	p := yamlParser{limits}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, p.syntaxError(text, err)
		}
		for _, content := range document.Content {
			node, err := p.value(content, 0)
			switch {
			case err != nil:
				return nil, err
			case node.Kind == Null: // a stray ---
			case root != nil:
				return nil, errorAt(node.Line, severalDocuments)
			default:
				root = node
			}
		}
	}
}

func (p *yamlParser) syntaxError(text []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	// The library quotes the supposed anchor, which is often a password that starts with a star.
	if _, rest, ok := strings.Cut(cause, "unknown anchor '"); ok {
		anchor, _, _ := strings.Cut(rest, "'")
		before, _, _ := bytes.Cut(text, []byte("*"+anchor))
		return errorAt(1+bytes.Count(before, []byte("\n")), "an alias has no anchor; quote a value that starts with *")
	}
	if !strings.HasPrefix(cause, "line ") {
		cause = "line 1: " + cause // the library omits the line number for the first line
	}
	switch {
	case bytes.HasPrefix(text, []byte("```")):
		cause += " (remove the ``` lines of Markdown)"
	case bytes.Contains(text, []byte("\n\t")):
		cause += " (YAML cannot be indented with tabs)"
	case bytes.Contains(text, []byte(":\u00a0")):
		cause += " (a colon is followed by a no-break space; use a plain space)"
	}
	if p.Variables != nil && strings.Contains(cause, "expected ','") && unquotedVariable.Match(text) {
		cause += ` (inside [ ] or { }, a value with a variable needs quotes, as in ["${NAME}"])`
	}
	return errs.Invalid("", "this is not valid YAML or JSON: %s", cause)
}

// unquotedVariable matches a ${ in a value that may be in flow style, and does not start with a quote.
var unquotedVariable = regexp.MustCompile(`(?m)(^|[\[{,]|: )[^"'\n\[{,]*\$\{`)

// tightComment matches a comment with no space after its #, which may be meant as a value.
var tightComment = regexp.MustCompile(`^#\S`)

type yamlParser struct{ budget }

func (p *yamlParser) value(y *yaml.Node, depth int) (*Node, error) {
	node := &Node{Line: y.Line}
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	if err := p.spend(node.Line, depth, len(y.Value)); err != nil {
		return nil, err
	}
	if slices.Contains(p.Tags, y.Tag) {
		untagged := *y
		node.Tag, untagged.Tag, y = y.Tag, "", &untagged
	}
	tag := y.ShortTag()
	if !slices.Contains([]string{"!!map", "!!seq", "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!null", "!!merge"}, tag) {
		return nil, errorAt(node.Line, "tags such as !Ref and !vault cannot be resolved here; give the value, in quotes if it starts with !")
	}
	node.Omitted = tag == "!!null" && y.Value == ""
	if node.Omitted && y.Anchor != "" && !p.Lenient {
		return nil, errorAt(node.Line, "an anchor has no value; quote a value that starts with &")
	}

	switch {
	case y.Kind == yaml.MappingNode:
		node.Kind = Mapping
		return node, p.entries(node, y, depth)
	case y.Kind == yaml.SequenceNode:
		node.Kind = List
		for _, item := range y.Content {
			child, err := p.value(item, depth+1)
			if err != nil {
				return nil, err
			}
			node.Children = append(node.Children, child)
		}
	case tag != "!!null":
		node.Kind, node.Text, node.Bare = Scalar, y.Value, tag != "!!str"
		if y.Style&yaml.LiteralStyle != 0 {
			node.blockLine = y.Line + 1
		}
	}
	return node, nil
}

func (p *yamlParser) entries(mapping *Node, y *yaml.Node, depth int) error {
	var bases []*Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key := y.Content[i]
		if key.Kind != yaml.ScalarNode {
			return errorAt(key.Line, "a key must be plain text; quote a value that starts with {{, or fill in the template first")
		}
		entry, err := p.value(y.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		if comment := cmp.Or(key.LineComment, y.Content[i+1].LineComment); entry.Omitted && !p.Lenient && tightComment.MatchString(comment) {
			return errorAt(key.Line, "a comment stands where the value should; quote a value that starts with #")
		}
		p.bytes += len(key.Value)
		entry.Key, entry.Line = key.Value, key.Line
		switch {
		case key.ShortTag() != "!!merge":
			mapping.Children = append(mapping.Children, entry)
		case entry.Kind == List:
			bases = append(bases, entry.Children...)
		default:
			bases = append(bases, entry)
		}
	}
	if err := checkKeys(mapping); err != nil {
		return err
	}
	return inherit(mapping, bases)
}

// inherit applies merge keys: a mapping's own entries win, and then those of earlier bases.
func inherit(mapping *Node, bases []*Node) error {
	has := map[string]bool{}
	for _, entry := range mapping.Children {
		has[entry.Key] = true
	}
	for _, base := range bases {
		if base.Kind != Mapping {
			return errorAt(base.Line, "<< needs a mapping, not %s", base.Kind)
		}
		first := 1
		if last := len(mapping.Children) - 1; last >= 0 {
			first += mapping.Children[last].layer
		}
		for _, entry := range base.Children {
			if !has[entry.Key] {
				has[entry.Key], entry.layer = true, first+entry.layer
				mapping.Children = append(mapping.Children, entry)
			}
		}
	}
	return nil
}
