package composefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/errs"
)

// The limits of one Reader.
const (
	maxFileMiB  = 4
	maxFiles    = 100
	maxProblems = 100
	// maxExpanded bounds what variables, env files, extends and port ranges make of the files.
	// A value counts as its text and valueSize more.
	maxExpanded, valueSize = 64 << 20, 64
)

// Reader reads the files of one stack, and collects their problems and warnings.
type Reader struct {
	env map[string]string

	problems errs.Problems
	causes   []error
	warnings []string
	seen     map[string]bool // the problems and warnings so far

	files, expanded int
	reading         []string          // the files that are being read, each named by the file before it
	extended        map[string]*Value // the files that extends has named, by their path
	schema          schemaNode        // parsed when the first unread key is found
}

// file is the origin of values.
type file struct {
	reader *Reader
	name   string // as the user gave it
	dir    string // what its relative paths start from
}

// NewReader returns a reader that takes its variables from env. The reader adds to the map.
func NewReader(env map[string]string) *Reader {
	return &Reader{env: env, seen: map[string]bool{}, extended: map[string]*Value{}}
}

// Err returns an *ensure.InvalidError that also wraps the problems' causes, or nil.
func (r *Reader) Err() error {
	invalid := r.problems.Err()
	if invalid == nil {
		return nil
	}
	return errs.Reword(errors.Join(append([]error{invalid}, r.causes...)...), invalid.Error())
}

// Warnings returns each warning once.
func (r *Reader) Warnings() []string { return r.warnings }

func (r *Reader) fail(path, place string, cause error) {
	if message := place + ": " + cause.Error(); r.isNew(path+message) && len(r.problems) < maxProblems {
		r.problems.Add(path, "%s", message)
		r.causes = append(r.causes, cause)
	}
}

// failFile records why a whole file cannot be read.
func (r *Reader) failFile(name string, err error) {
	if invalid, ok := errors.AsType[*ensure.InvalidError](err); ok {
		err = errors.New(invalid.Problems[0].Message)
	}
	r.fail("", name, err)
}

func (r *Reader) warn(text string) {
	if r.isNew(text) {
		r.warnings = append(r.warnings, text)
	}
}

func (r *Reader) isNew(text string) bool {
	defer func() { r.seen[text] = true }()
	return !r.seen[text]
}

// Spend counts values that the files expand to, and reports whether they are within the limit.
func (v *Value) Spend(values, textBytes int) bool {
	r := v.file.reader
	if r.expanded <= maxExpanded {
		if r.expanded += values*valueSize + textBytes; r.expanded > maxExpanded {
			v.Failf("the stack exceeds the limit of %d MiB, counting what variables, env files, extends and port ranges expand to", maxExpanded>>20)
		}
	}
	return r.expanded <= maxExpanded
}

// Read merges the files, each over the files before it. Their relative paths start from the first file's directory.
// It returns nil if no file could be read.
func (r *Reader) Read(ctx context.Context, names []string) *Value {
	dir, err := filepath.Abs(filepath.Dir(names[0]))
	if err != nil {
		r.failFile(names[0], err)
	}
	return r.readAll(ctx, names, dir)
}

func (r *Reader) readAll(ctx context.Context, names []string, dir string) (root *Value) {
	for _, name := range names {
		root = override(root, r.readFile(ctx, name, dir))
	}
	return root
}

// readFile returns one file with its variables, its env files, its extends and its includes resolved.
func (r *Reader) readFile(ctx context.Context, name, dir string) *Value {
	parsed, err := r.parse(ctx, name)
	if err != nil {
		r.failFile(name, err)
		return nil
	}
	r.reading = append(r.reading, name)
	defer func() { r.reading = r.reading[:len(r.reading)-1] }()

	parsed.Children = slices.DeleteFunc(parsed.Children, func(n *datafile.Node) bool { return isExtension(n.Key) }) // they only hold anchors
	root := (&file{r, name, dir}).build(parsed, "")
	services := root.Get("services")
	for _, service := range services.Entries() {
		service.normalize()
	}
	r.extendAll(ctx, services)
	r.include(ctx, root)
	return root
}

func (r *Reader) parse(ctx context.Context, name string) (*datafile.Node, error) {
	switch r.files++; {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case r.files > maxFiles:
		return nil, fmt.Errorf("the stack exceeds the limit of %d Compose files", maxFiles)
	case slices.Contains(r.reading, name):
		return nil, errors.New("the file includes or extends itself")
	}
	data, err := readLimited(name, maxFileMiB<<20)
	if err != nil {
		return nil, err
	}
	parsed, err := datafile.Syntax{MiB: maxFileMiB, Tags: []string{resetTag, overrideTag}, Lenient: true}.Parse(data)
	if err == nil && parsed.Kind != datafile.Mapping {
		err = errors.New("this is not a Compose file, which is a mapping with the key services")
	}
	return parsed, err
}

func readLimited(name string, limit int) ([]byte, error) {
	f, err := os.Open(name) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the file exceeds the limit of %d KiB", limit>>10)
	}
	return data, err
}

func (f *file) build(n *datafile.Node, path string) *Value {
	v := &Value{Key: n.Key, kind: n.Kind, text: n.Text, bare: n.Bare, tag: n.Tag, file: f, line: n.Line, path: path}
	if v.tag == resetTag {
		v.kind = datafile.Null
		return v
	}
	v.interpolate()
	for i, child := range n.Children {
		switch {
		case n.Kind == datafile.List:
			v.children = append(v.children, f.build(child, path+"["+strconv.Itoa(i)+"]"))
		case path == "":
			v.children = append(v.children, f.build(child, child.Key))
		default:
			v.children = append(v.children, f.build(child, path+"."+child.Key))
		}
	}
	return v
}

// Resolve returns a path that the value holds as an absolute path of this machine.
func (v *Value) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.file.dir, path)
}

// Content returns the bytes of the file that the value names, or nil if the file cannot be read or is over the limit.
func (v *Value) Content(limit int) []byte {
	data, err := readLimited(v.Resolve(v.Text()), limit)
	if err != nil {
		v.Failf("%w", err)
	}
	return data
}

// Variable returns a variable of the reader's environment.
func (v *Value) Variable(name string) (value string, set bool) {
	value, set = v.file.reader.env[name]
	return value, set
}
