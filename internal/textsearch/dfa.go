package textsearch

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// dfa runs a program at one table lookup for each ASCII byte. Its states are built as the text
// asks for them. It knows where a match ends, but not where it starts or what it captures.
type dfa struct {
	program *syntax.Prog
	states  []state
	ids     map[string]stateID
	table   []stateID // by a state's ID plus a byte; unknown for bytes beyond ASCII
	wide    map[wideStep]stateID

	// Some patterns have exponentially many states, and regexp is then faster.
	exhausted bool
}

// stateID is the offset of a state's row in the table, or one of the values below.
type stateID int32

const (
	unknown stateID = 0
	matched stateID = -1 // a match ended just before the character

	rowLen       = 256
	maxStates    = 1024
	maxWideSteps = 1 << 15
	endOfText    = -1
)

// state is the instructions that wait for the next character. Assertions such as \b are not yet
// followed, since they depend on that character.
type state struct {
	pcs      []uint32
	previous rune // a stand-in for the kind of character before
}

type wideStep struct {
	from stateID
	char rune
}

func newDFA(program *syntax.Prog) *dfa {
	// The first row is unused, so that a zeroed table is all unknown.
	return &dfa{
		program: program, states: make([]state, 1), table: make([]stateID, rowLen),
		ids: map[string]stateID{}, wide: map[wideStep]stateID{},
	}
}

// firstEnd returns the least offset at which a match within text[start:end] ends, or -1.
// known is false if it cannot tell.
func (d *dfa) firstEnd(text []byte, start, end int) (at int, known bool) {
	previous := rune(endOfText)
	if start > 0 {
		previous = rune(text[start-1])
	}
	id := d.intern(nil, previous)
	for at = start; !d.exhausted; {
		var skipped int
		id, skipped = d.runKnown(id, text[at:end])
		if at += skipped; at == end {
			if end == len(text) && d.step(id, endOfText) == matched {
				return at, true
			}
			return -1, true
		}
		char, size := utf8.DecodeRune(text[at:end])
		if id = d.cachedStep(id, char); id == matched {
			return at, true
		}
		at += size
	}
	return -1, false
}

// runKnown is the hot loop. It stops at the first byte that the table has no next state for.
func (d *dfa) runKnown(id stateID, text []byte) (stateID, int) {
	table := d.table
	for i, b := range text {
		next := table[int(id)+int(b)]
		if next <= unknown {
			return id, i
		}
		id = next
	}
	return id, len(text)
}

func (d *dfa) cachedStep(id stateID, char rune) stateID {
	if char < utf8.RuneSelf {
		next := d.step(id, char)
		d.table[int(id)+int(char)] = next
		return next
	}
	next, ok := d.wide[wideStep{id, char}]
	if !ok {
		if len(d.wide) == maxWideSteps {
			clear(d.wide)
		}
		next = d.step(id, char)
		d.wide[wideStep{id, char}] = next
	}
	return next
}

// step works out the state after char. A new match may begin at any character.
func (d *dfa) step(id stateID, char rune) stateID {
	from := d.states[id/rowLen]
	holds := syntax.EmptyOpContext(from.previous, char)
	pending := append(slices.Clone(from.pcs), uint32(d.program.Start)) //nolint:gosec // an index
	visited := make([]bool, len(d.program.Inst))
	var next []uint32
	for len(pending) > 0 {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if visited[pc] {
			continue
		}
		visited[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.Arg&^uint32(holds) == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if char != endOfText && inst.MatchRune(char) {
				next = append(next, inst.Out)
			}
		}
	}
	slices.Sort(next)
	return d.intern(slices.Compact(next), char)
}

func (d *dfa) intern(pcs []uint32, previous rune) stateID {
	if previous != endOfText {
		previous = rune(contextByte(previous))
	}
	key := binary.AppendVarint(make([]byte, 0, 64), int64(previous))
	for _, pc := range pcs {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	if id, ok := d.ids[string(key)]; ok {
		return id
	}
	if len(d.states) == maxStates {
		d.exhausted = true
		return unknown
	}
	id := stateID(len(d.table)) //nolint:gosec // bounded by maxStates
	d.ids[string(key)] = id
	d.states = append(d.states, state{pcs, previous})
	d.table = append(d.table, make([]stateID, rowLen)...)
	return id
}

// contextByte returns a byte that ^, $ and \b treat in the same way as char.
func contextByte(char rune) byte {
	switch {
	case char == '\n':
		return '\n'
	case syntax.IsWordChar(char):
		return 'a'
	default:
		return ' '
	}
}
