package textsearch

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// prefilter finds literals without reading most of the text. It samples a few bytes, a gram, at
// a stride so short that every occurrence covers one sample, and compares only where that gram
// belongs to a literal. Samples do not depend on each other, so the processor overlaps them.
type prefilter struct {
	literals []literal
	gramMask uint32
	stride   int
	offsets  [1 << hashBits]uint32 // by a gram's hash, a bit for each offset that it has in a literal
}

const (
	hashBits  = 11
	maxStride = 32
)

// newPrefilter returns nil if a literal is too short to be found faster than by the DFA.
func newPrefilter(literals []literal) *prefilter {
	length := shortest(literals)
	if length < 3 {
		return nil
	}
	// A longer gram is rarer, and a shorter one allows a longer stride.
	gramLen := 4
	if length < 8 {
		gramLen = 3
	}
	p := &prefilter{literals: literals, gramMask: ^uint32(0) >> (32 - 8*gramLen), stride: min(length-gramLen+1, maxStride)}
	for _, l := range literals {
		for offset := range p.stride {
			p.offsets[hash(paddedGram(l.text[offset:]), p.gramMask)] |= 1 << offset
		}
	}
	return p
}

// canSearch reports whether p, which may be nil, would find all that it should in text.
// When case is ignored, k and s also match the Kelvin sign and the long s.
func (p *prefilter) canSearch(text []byte) bool {
	if p == nil {
		return false
	}
	anyCase := slices.ContainsFunc(p.literals, func(l literal) bool { return l.anyCase })
	return !anyCase || !bytes.Contains(text, []byte("\u212a")) && !bytes.Contains(text, []byte("\u017f"))
}

// hash gives letters the same value in either case.
func hash(gram, mask uint32) uint32 {
	const lowerCase, spread = 0x20202020, 0x9e3779b1
	return (gram | lowerCase) & mask * spread >> (32 - hashBits)
}

func paddedGram(text []byte) uint32 {
	var gram [4]byte
	copy(gram[:], text)
	return binary.LittleEndian.Uint32(gram[:])
}

// index returns the first place of any literal in text, or -1.
func (p *prefilter) index(text []byte) int {
	for at := p.stride - 1; ; at += p.stride {
		if at = p.skip(text, at); at >= len(text) {
			return -1
		}
		for offsets := p.offsets[hash(paddedGram(text[at:]), p.gramMask)]; offsets != 0; {
			offset := bits.Len32(offsets) - 1
			if p.startsWithLiteral(text[at-offset:]) {
				return at - offset
			}
			offsets &^= 1 << offset
		}
	}
}

// skip is the hot loop. It stops at a sample that may be in a literal, or near the end.
func (p *prefilter) skip(text []byte, at int) int {
	mask, stride := p.gramMask, p.stride
	for at+4 <= len(text) && p.offsets[hash(binary.LittleEndian.Uint32(text[at:at+4]), mask)] == 0 {
		at += stride
	}
	return at
}

func (p *prefilter) startsWithLiteral(text []byte) bool {
	for _, l := range p.literals {
		here := text[:min(len(text), len(l.text))]
		if bytes.Equal(here, l.text) || l.anyCase && bytes.EqualFold(here, l.text) {
			return true
		}
	}
	return false
}
