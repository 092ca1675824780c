package textsearch

import (
	"bytes"
	"unicode/utf8"
)

// Window is the longest match, in bytes, that is always found in full.
const Window = 64 << 10

// Match is the leftmost match in the text so far.
type Match struct {
	// Groups holds the captures, without the whole match. A group that took no part in the match is empty.
	Groups      []string
	NamedGroups map[string]string

	// Final means that no further text can alter the match, so reading can stop.
	Final bool
	// Unfinished means that the match reaches the end of an unterminated line, and that the rest of the line
	// could alter or undo it.
	Unfinished bool
}

// window searches UTF-8 text, keeping only the part in which a match could still begin.
type window struct {
	pattern *Pattern
	size    int

	text     []byte
	from     int // 1 once text[0] is only context
	searched bool
	match    *Match
}

func (w *window) reset() {
	w.text, w.from, w.searched, w.match = w.text[:0], 0, false, nil
}

// resumeAfter starts in the middle of a text, behind the byte previous.
func (w *window) resumeAfter(previous byte) {
	w.text, w.from = append(w.text[:0], contextByte(rune(previous))), 1
}

func (w *window) final() bool { return w.match != nil && w.match.Final }

// Write takes more text. It searches only once the text is three windows long.
func (w *window) Write(more []byte) (int, error) {
	if len(more) > 0 && !w.final() {
		w.append(more)
		w.searched = false
		if len(w.text) >= 3*w.size {
			w.search()
		}
	}
	return len(more), nil
}

// append turns CRLF into LF on the way.
func (w *window) append(more []byte) {
	if !w.pattern.wantsCR {
		if more[0] == '\n' {
			w.text = bytes.TrimSuffix(w.text, []byte("\r"))
		}
		for {
			line, rest, found := bytes.Cut(more, []byte("\r\n"))
			if !found {
				break
			}
			w.text, more = append(append(w.text, line...), '\n'), rest
		}
	}
	w.text = append(w.text, more...)
}

// search brings match up to date, and drops the text in which no new match can begin.
func (w *window) search() *Match {
	if w.searched || w.final() {
		return w.match
	}
	w.searched, w.match = true, nil
	settled := w.settled()
	if bounds := w.pattern.find(w.text, w.from); bounds != nil {
		w.match = w.pattern.captures(w.text, bounds)
		stable := len(w.text) - w.unstableEnd()
		touches := bounds[1] >= stable
		hadRoom, unalterable := bounds[0] < settled, w.pattern.monotonic && bounds[1] <= stable
		// A match that outgrows the window is final, unless it matches only because the text ends here.
		w.match.Final = unalterable || hadRoom && (!touches || w.pattern.matchesBeforeEnd(w.text[:stable], w.from > 0))
		w.match.Unfinished = !w.match.Final && touches && len(w.text) > w.from && w.text[len(w.text)-1] != '\n'
	}
	if settled > w.from {
		w.text = w.text[:copy(w.text, w.text[settled-1:])]
		w.text[0], w.from = contextByte(rune(w.text[0])), 1
	}
	return w.match
}

// settled returns the offset before which every possible match has had room to end.
func (w *window) settled() int {
	settled := max(w.from, len(w.text)-w.size-utf8.UTFMax)
	for range utf8.UTFMax - 1 {
		if settled > w.from && !utf8.RuneStart(w.text[settled]) {
			settled--
		}
	}
	if !w.pattern.spansLines {
		settled += bytes.LastIndexByte(w.text[settled:], '\n') + 1
	}
	return settled
}

// unstableEnd returns how many of the last bytes may yet turn out to be the start of something
// else: a CRLF, or a character of several bytes.
func (w *window) unstableEnd() int {
	text := w.text[w.from:]
	if bytes.HasSuffix(text, []byte("\r")) && !w.pattern.wantsCR {
		return 1
	}
	for n := min(len(text), utf8.UTFMax-1); n > 0; n-- {
		if !utf8.FullRune(text[len(text)-n:]) {
			return n
		}
	}
	return 0
}

func (p *Pattern) captures(text []byte, bounds []int) *Match {
	match := &Match{}
	for i, name := range p.atStart.SubexpNames()[2:] {
		group := ""
		if start, end := bounds[2*i+2], bounds[2*i+3]; start >= 0 {
			group = string(text[start:end])
		}
		match.Groups = append(match.Groups, group)
		if name != "" && match.NamedGroups[name] == "" {
			if match.NamedGroups == nil {
				match.NamedGroups = map[string]string{}
			}
			match.NamedGroups[name] = group
		}
	}
	return match
}
