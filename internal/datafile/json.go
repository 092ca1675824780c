package datafile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

type jsonParser struct {
	budget
	text    []byte
	decoder *json.Decoder
	offset  int // how far lines have been counted
	line    int
}

func parseJSON(text []byte, limits budget) (*Node, error) {
	p := jsonParser{budget: limits, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	p.decoder.UseNumber()
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	switch _, err := p.decoder.Token(); {
	case errors.Is(err, io.EOF):
		return root, nil
	case err != nil:
		return nil, p.syntaxError()
	default:
		return nil, errorAt(p.lineAt(int(p.decoder.InputOffset())), severalDocuments)
	}
}

func (p *jsonParser) value(depth int) (*Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, p.syntaxError()
	}
	node := &Node{Line: p.lineAt(int(p.decoder.InputOffset()))}
	if err := p.spend(node.Line, depth, 0); err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
	case string:
		node.Kind, node.Text = Scalar, token
	case json.Delim:
		node.Kind = List
		if token == '{' {
			node.Kind = Mapping
		}
		return node, p.children(node, depth)
	default:
		node.Kind, node.Text, node.Bare = Scalar, fmt.Sprint(token), true
	}
	return node, nil
}

func (p *jsonParser) children(parent *Node, depth int) error {
	for p.decoder.More() {
		var key *Node
		if parent.Kind == Mapping {
			token, err := p.decoder.Token()
			text, ok := token.(string)
			if err != nil || !ok {
				return p.syntaxError()
			}
			key = &Node{Text: text, Line: p.lineAt(int(p.decoder.InputOffset()))}
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		if key != nil {
			child.Key, child.Line = key.Text, key.Line
		}
		parent.Children = append(parent.Children, child)
	}
	if _, err := p.decoder.Token(); err != nil {
		return p.syntaxError()
	}
	if parent.Kind == Mapping {
		return checkKeys(parent)
	}
	return nil
}

// lineAt returns the line of an offset. Offsets only grow, so each byte is counted once.
func (p *jsonParser) lineAt(offset int) int {
	p.line += bytes.Count(p.text[p.offset:offset], []byte("\n"))
	p.offset = offset
	return p.line
}

// syntaxError parses the text again in one piece, since Token's errors do not give the right offset.
func (p *jsonParser) syntaxError() error {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text, new(json.RawMessage)))
	if !ok {
		return errorAt(p.line, "this is not valid JSON")
	}
	before := p.text[:max(syntax.Offset-1, 0)]
	hint := ""
	switch at := p.text[len(before)]; {
	case at == '/' || at == '#':
		hint = "; JSON has no comments"
	case p.Variables != nil && bytes.HasPrefix(p.text[len(before):], []byte("${")):
		hint = `; a variable needs quotes, even for a number, as in "${NAME}"`
	case (at == '}' || at == ']') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		hint = "; remove the comma before it"
	}
	return errorAt(1+bytes.Count(before, []byte("\n")), "this is not valid JSON: %s%s", syntax.Error(), hint)
}
