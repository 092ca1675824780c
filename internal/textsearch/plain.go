package textsearch

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// plainLines picks out of UTF-16 what another program has appended in UTF-8: stretches between NULs
// that are whole, printable lines. Having no NUL is not enough, since most scripts have none in
// UTF-16, and their bytes would match by accident.
type plainLines struct {
	to        *window
	bigEndian bool

	stretch  []byte
	afterNUL bool
}

func (p *plainLines) Write(data []byte) (int, error) {
	// The byte on one side of a NUL is the other half of a UTF-16 character.
	for rest := data; len(rest) > 0; {
		var part []byte
		var ended bool
		part, rest, ended = bytes.Cut(rest, []byte{0})
		if p.bigEndian && p.afterNUL && len(part) > 0 {
			part = part[1:]
		}
		p.stretch, p.afterNUL = append(p.stretch, part...), ended
		if ended {
			if !p.bigEndian && len(p.stretch) > 0 {
				p.stretch = p.stretch[:len(p.stretch)-1]
			}
			p.pass()
			p.stretch = p.stretch[:0]
		}
	}
	if len(p.stretch) > Window {
		end := bytes.LastIndexByte(p.stretch, '\n') + 1
		partial := bytes.Clone(p.stretch[max(end, len(p.stretch)-Window):])
		p.stretch = p.stretch[:end]
		p.pass()
		p.stretch = partial
	}
	return len(data), nil
}

// pass writes the stretch to the window if it is plain text that ends a line.
func (p *plainLines) pass() {
	if !bytes.HasSuffix(p.stretch, []byte("\n")) {
		return
	}
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) && r != '\x1b' }
	if utf8.Valid(p.stretch) && !bytes.ContainsFunc(p.stretch, unprintable) {
		_, _ = p.to.Write(p.stretch) // never fails
	}
	p.stretch = p.stretch[:0]
}
