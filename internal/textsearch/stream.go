package textsearch

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stream searches bytes as they arrive. They are UTF-8, or UTF-16 if they start with its byte
// order mark. CRLF is read as LF, unless the pattern spells out a carriage return.
type Stream struct {
	text  window
	plain window // beside UTF-16, for what another program has appended in a plain encoding

	head    []byte    // the first bytes, while they could still be a mark
	decoder io.Writer // nil until the encoding is known
}

// MarkLen is how many bytes it can take to tell the encoding.
const MarkLen = 3

const (
	markUTF8    = "\xef\xbb\xbf"
	markUTF16LE = "\xff\xfe"
	markUTF16BE = "\xfe\xff"
)

// NewStream returns a stream at the start of a text.
func NewStream(pattern *Pattern) *Stream { return newStream(pattern, Window) }

func newStream(pattern *Pattern, size int) *Stream {
	return &Stream{text: window{pattern: pattern, size: size}, plain: window{pattern: pattern, size: size}}
}

// Reset returns to the start of a text, keeping the memory.
func (s *Stream) Reset() {
	s.text.reset()
	s.plain.reset()
	s.head, s.decoder = nil, nil
}

// Resume moves to an offset of a text, given its first MarkLen bytes and the two before the offset.
func (s *Stream) Resume(offset int64, head, before []byte) {
	s.Reset()
	markLen := s.chooseDecoder(head)
	if offset <= int64(markLen) {
		return
	}
	previous := before[len(before)-1]
	if previous == 0 && bytes.HasPrefix(head, []byte(markUTF16LE)) {
		previous = before[0]
	}
	s.text.resumeAfter(previous)
}

// Feed takes more bytes, and reports whether the match is final, so that no more are needed.
func (s *Stream) Feed(more []byte) (done bool) {
	if s.decoder == nil {
		if len(s.head) > 0 {
			more = append(s.head, more...)
		}
		if startsMark(more) {
			s.head = bytes.Clone(more)
			return false
		}
		more = more[s.chooseDecoder(more):]
	}
	_, _ = s.decoder.Write(more) // windows never fail, and bad UTF-16 decodes to U+FFFD
	return s.text.final()
}

// Match returns the leftmost match so far, or nil.
func (s *Stream) Match() *Match {
	if match := s.text.search(); match != nil || len(s.plain.text) == 0 {
		return match
	}
	return s.plain.search()
}

// startsMark reports whether head is too short to tell whether it is a mark.
func startsMark(head []byte) bool {
	for _, mark := range []string{markUTF8, markUTF16LE, markUTF16BE} {
		if len(head) < len(mark) && mark[:len(head)] == string(head) {
			return true
		}
	}
	return false
}

// chooseDecoder returns the length of the mark that head starts with.
func (s *Stream) chooseDecoder(head []byte) int {
	for mark, order := range map[string]unicode.Endianness{markUTF16LE: unicode.LittleEndian, markUTF16BE: unicode.BigEndian} {
		if bytes.HasPrefix(head, []byte(mark)) {
			utf16 := transform.NewWriter(&s.text, unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder())
			s.decoder = io.MultiWriter(utf16, &plainRuns{to: &s.plain})
			return len(mark)
		}
	}
	s.decoder = &s.text
	return len(head) - len(bytes.TrimPrefix(head, []byte(markUTF8)))
}

// plainRuns passes on the stretches that have no NUL, each as a line. In UTF-16, those of more than
// a character or so are another program's plain text; the rest would only match by accident.
type plainRuns struct {
	to      *window
	pending []byte // the start of a stretch that is still too short
	passing bool
}

func (p *plainRuns) Write(data []byte) (int, error) {
	const minRun = 3
	var out []byte
	for _, b := range data {
		switch {
		case b == 0:
			if p.passing {
				out = append(out, '\n')
			}
			p.pending, p.passing = p.pending[:0], false
		case p.passing:
			out = append(out, b)
		default:
			if p.pending = append(p.pending, b); len(p.pending) == minRun {
				out, p.passing = append(out, p.pending...), true
			}
		}
	}
	_, err := p.to.Write(out)
	return len(data), err
}
