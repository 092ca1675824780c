// Package textsearch finds a regular expression in text that arrives piece by piece, in bounded memory and
// far faster than package regexp alone.
//
// Three stages each narrow the text for the next stage: a search for literals that every match must
// contain, a lazy DFA that says whether and where a match ends, and regexp itself for the capture groups.
package textsearch

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
)

// Pattern is a compiled expression. It caches as it runs, so it is not safe for concurrent use.
type Pattern struct {
	// Package regexp cannot start in the middle of a text, so there are forms that first consume
	// one byte of context. In all of them, group 1 is the match.
	atStart, inside                 *regexp.Regexp
	atStartFollowed, insideFollowed *regexp.Regexp // these need at least one more character after the match

	prefilter *prefilter // nil if there is no useful literal
	dfa       *dfa

	stop <-chan struct{} // once it is closed, nothing more is found

	spansLines bool // it can match a newline
	wantsCR    bool // it spells out a carriage return, so CRLF must stay as it is
	monotonic  bool // it has no groups and no assertion about what follows, so more text cannot alter a match
}

// Compile parses an expression in Go's syntax, with ^ and $ matching at each line.
func Compile(expr string) (*Pattern, error) {
	tree, err := syntax.Parse(expr, syntax.Perl&^syntax.OneLine)
	if err := explain(expr, err); err != nil {
		return nil, err
	}
	p := &Pattern{monotonic: true}
	p.inspect(tree)

	const char = `(?s:.)`
	match := "(" + tree.String() + ")"
	var failures [4]error
	p.atStart, failures[0] = regexp.Compile(match)
	p.inside, failures[1] = regexp.Compile(char + match)
	p.atStartFollowed, failures[2] = regexp.Compile(match + char)
	p.insideFollowed, failures[3] = regexp.Compile(char + match + char)
	if err := cmp.Or(failures[:]...); err != nil {
		return nil, err
	}

	simple := tree.Simplify()
	program, err := syntax.Compile(simple)
	if err != nil {
		return nil, err
	}
	p.prefilter, p.dfa = newPrefilter(requiredLiterals(simple)), newDFA(program)
	return p, nil
}

func (p *Pattern) inspect(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		p.spansLines = p.spansLines || slices.Contains(re.Rune, '\n')
		p.wantsCR = p.wantsCR || slices.Contains(re.Rune, '\r')
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(re.Rune, 2) {
			p.spansLines = p.spansLines || bounds[0] <= '\n' && '\n' <= bounds[1]
		}
	case syntax.OpAnyChar:
		p.spansLines = true
	case syntax.OpCapture, syntax.OpEndLine, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		p.monotonic = false
	default:
	}
	for _, sub := range re.Sub {
		p.inspect(sub)
	}
}

// find returns the bounds of the leftmost match in text[from:] and of its groups, or nil.
// Unless from is 0, which is the very start, the byte before it is context.
func (p *Pattern) find(text []byte, from int) []int {
	filtered := p.prefilter.canSearch(text)
	for from <= len(text) && !p.stopped() {
		start, end := from, len(text)
		if filtered {
			at := p.prefilter.index(text[from:])
			if at < 0 {
				return nil
			}
			start, end = p.around(text, from, from+at)
		}
		at, known := p.dfa.firstEnd(text, start, end)
		if at >= 0 {
			start, end = p.around(text, start, at)
		}
		if at >= 0 || !known {
			if bounds := p.exec(text, start, end); bounds != nil {
				return bounds
			}
		}
		if from = end; end == len(text) {
			break
		}
	}
	return nil
}

// around returns the part of text[from:] that holds any match that touches the offset at.
func (p *Pattern) around(text []byte, from, at int) (start, end int) {
	if p.spansLines {
		return from, len(text)
	}
	start, end = from+bytes.LastIndexByte(text[from:at], '\n')+1, len(text)
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		end = at + i + 1
	}
	return start, end
}

func (p *Pattern) exec(text []byte, start, end int) []int {
	form := p.atStart
	if start > 0 {
		form, start = p.inside, start-1
	}
	bounds := p.run(form, text[start:end])
	// An empty match at the cut belongs to the next line, which regexp has not seen.
	if bounds == nil || start+bounds[2] == end && end < len(text) {
		return nil
	}
	bounds = bounds[2:]
	for i, offset := range bounds {
		if offset >= 0 {
			bounds[i] += start
		}
	}
	return bounds
}

// matchesBeforeEnd reports whether text has a match that does not rely on where it ends.
func (p *Pattern) matchesBeforeEnd(text []byte, hasContext bool) bool {
	if hasContext {
		return p.run(p.insideFollowed, text) != nil
	}
	return p.run(p.atStartFollowed, text) != nil
}

// run matches form against text. It lets a search of a long text be stopped, since regexp can take
// microseconds for each byte.
func (p *Pattern) run(form *regexp.Regexp, text []byte) []int {
	const long = 2048
	if len(text) < long {
		return form.FindSubmatchIndex(text)
	}
	bounds := form.FindReaderSubmatchIndex(stoppableReader{bytes.NewReader(text), p})
	if p.stopped() {
		return nil // regexp mistook the stop for the end of the text
	}
	return bounds
}

func (p *Pattern) stopped() bool {
	select {
	case <-p.stop:
		return true
	default:
		return false
	}
}

type stoppableReader struct {
	*bytes.Reader
	pattern *Pattern
}

func (r stoppableReader) ReadRune() (rune, int, error) {
	if r.pattern.stopped() {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
