package textsearch

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxLiterals bounds the work of checking a place where a literal might be.
const maxLiterals = 8

// literal is text that a match contains. If anyCase is set, it is ASCII in lower case.
type literal struct {
	text    []byte
	anyCase bool
}

// requiredLiterals returns texts of which every match contains at least one, or nil.
func requiredLiterals(re *syntax.Regexp) []literal {
	var literals []literal
	switch re.Op {
	case syntax.OpLiteral:
		if piece := longestPiece(re); len(piece.text) > 0 {
			literals = []literal{piece}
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

// longestPiece returns the longest part of a literal that can be found by comparing bytes. That excludes
// U+FFFD, which also matches any invalid byte, and, when case is ignored, every character outside ASCII.
func longestPiece(re *syntax.Regexp) literal {
	anyCase := re.Flags&syntax.FoldCase != 0
	pieces := strings.FieldsFunc(string(re.Rune), func(r rune) bool {
		return r == utf8.RuneError || anyCase && r >= utf8.RuneSelf
	})
	piece := slices.MaxFunc(append(pieces, ""), func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	if anyCase {
		piece = strings.ToLower(piece)
	}
	return literal{[]byte(piece), anyCase}
}

func shortest(literals []literal) int {
	if literals == nil {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b literal) int { return cmp.Compare(len(a.text), len(b.text)) }).text)
}
