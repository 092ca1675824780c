package textsearch

import (
	"bytes"
	"math"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// Beyond these, searching for literals is no faster than the DFA.
const (
	minLiteralLen = 3
	maxLiterals   = 4
)

// usefulLiterals returns texts of which every match holds at least one, or nil.
func usefulLiterals(re *syntax.Regexp) [][]byte {
	if literals := requiredLiterals(re); shortest(literals) >= minLiteralLen {
		return literals
	}
	return nil
}

func requiredLiterals(re *syntax.Regexp) [][]byte {
	var literals [][]byte
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any invalid byte.
		unlike := func(r rune) bool { return r == utf8.RuneError || !utf8.ValidRune(r) }
		if re.Flags&syntax.FoldCase == 0 && !slices.ContainsFunc(re.Rune, unlike) {
			literals = [][]byte{[]byte(string(re.Rune))}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			if candidate := requiredLiterals(sub); shortest(candidate) > shortest(literals) {
				literals = candidate
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			branch := requiredLiterals(sub)
			if literals = append(literals, branch...); branch == nil || len(literals) > maxLiterals {
				return nil
			}
		}
	default:
	}
	return literals
}

func shortest(literals [][]byte) int {
	if literals == nil {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b []byte) int { return len(a) - len(b) }))
}

// literalScan walks through the places where any of the literals occurs.
type literalScan struct {
	literals [][]byte
	text     []byte
	found    [maxLiterals]int // each literal's next place, kept so that no text is searched twice
	anchors  [maxLiterals]int // the index of each literal's rarest byte
}

func newLiteralScan(literals [][]byte, text []byte) literalScan {
	s := literalScan{literals: literals, text: text}
	if literals == nil {
		return s
	}
	const sampleLen = 2048
	var frequency [256]uint16
	for _, b := range text[:min(len(text), sampleLen)] {
		frequency[b]++
	}
	for i, literal := range literals {
		s.found[i] = -1
		for j, b := range literal {
			if frequency[b] < frequency[literal[s.anchors[i]]] {
				s.anchors[i] = j
			}
		}
	}
	return s
}

// next returns the first place at or after from, or -1.
func (s *literalScan) next(from int) int {
	first := math.MaxInt
	for i, literal := range s.literals {
		if s.found[i] < from {
			s.found[i] = index(s.text, from, literal, s.anchors[i])
		}
		first = min(first, s.found[i])
	}
	if first == math.MaxInt {
		return -1
	}
	return first
}

// index returns the first place of literal, or math.MaxInt. It hops between occurrences of the
// literal's rarest byte, which the processor finds many bytes at a time.
func index(text []byte, from int, literal []byte, anchor int) int {
	for from+len(literal) <= len(text) {
		hop := bytes.IndexByte(text[from+anchor:], literal[anchor])
		if hop < 0 {
			break
		}
		if from += hop; bytes.HasPrefix(text[from:], literal) {
			return from
		}
		from++
	}
	return math.MaxInt
}
