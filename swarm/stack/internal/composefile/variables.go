package composefile

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"

	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/ptr"
)

// reference matches an escaped dollar sign, or a variable that has no default.
var reference = regexp.MustCompile(`\$\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}`)

// interpolate expands the variables of a scalar. compose-go prints a warning for a variable that is unset and has no
// default. So such references get a prefix, under which every variable is set.
func (v *Value) interpolate() {
	const withoutDefault = "ENSURE_WITHOUT_DEFAULT_"
	if !strings.Contains(v.text, "$") {
		return
	}
	prefixed := reference.ReplaceAllStringFunc(v.text, func(match string) string {
		if match == "$$" {
			return match
		}
		return "${" + withoutDefault + strings.Trim(match, "${}") + "}"
	})
	text, err := template.Substitute(prefixed, func(name string) (string, bool) {
		name, hasNoDefault := strings.CutPrefix(name, withoutDefault)
		value, set := v.Variable(name)
		if !set && hasNoDefault {
			v.Warnf("the variable %s is not set, so it is empty; write a literal $ as $$", name)
		}
		if !v.Spend(0, len(value)) {
			value = ""
		}
		return value, set || hasNoDefault
	})
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		v.Failf("%v", missing)
	} else if err != nil { // its text would quote the value
		v.Failf("a variable is malformed; write a literal $ as $$")
	}
	v.text, v.expanded = text, true
}

func readText(name string) (string, error) {
	data, err := readLimited(name, maxFileMiB<<20)
	if err == nil {
		data, err = datafile.ToUTF8(data)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

var dotEnvLine = regexp.MustCompile(`^line \d+`)

// AddDotEnv adds the variables of a .env file that the environment does not have.
func (r *Reader) AddDotEnv(name string) {
	text, err := readText(name)
	if err != nil {
		r.failFile(name, err)
		return
	}
	// To keep compose-go from printing, no variable may be unset. The first reading finds the variables that the
	// file defines and refers to. The second starts by defining, as empty, each variable that has no default.
	used := map[string]bool{}
	defined, err := dotenv.UnmarshalWithLookup(text, func(name string) (string, bool) {
		used[name] = true
		return "x", true
	})
	var empty strings.Builder
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		if variable := match[1] + match[2]; variable != "" {
			empty.WriteString(variable + "=\n")
			if _, set := r.env[variable]; !set && used[variable] && defined[variable] == "" {
				r.warn(name + ": the variable " + variable + " is not set, so it is empty")
			}
		}
	}
	var values map[string]string
	if err == nil {
		values, err = dotenv.UnmarshalWithLookup(empty.String()+text, func(name string) (string, bool) {
			value, set := r.env[name]
			return value, set
		})
	}
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		r.failFile(name, missing)
	} else if err != nil { // its text would quote a value
		r.failFile(name, errors.New(strings.TrimSpace(dotEnvLine.FindString(err.Error())+" is not in the form NAME=value, or a quote or a ${ is not closed")))
	}
	for variable, value := range values {
		_, set := r.env[variable]
		if _, inFile := defined[variable]; inFile && !set {
			r.env[variable] = value
		}
	}
}

// resolveEnvironment makes a service's environment a mapping of all its variables, as the docker command does before it
// merges files. A variable that is empty or has no value takes the value that the reader's environment has for it.
func (v *Value) resolveEnvironment() {
	environment := v.Get("environment")
	environment.toMapping("=")
	files := v.Get("env_file")
	files.toList()
	var fromFiles *Value
	for _, item := range files.Items() {
		fromFiles = merge(fromFiles, item.readEnvFile(), []string{"services", v.Key, "environment"})
	}
	if fromFiles != nil {
		for _, entry := range environment.Entries() {
			fromFiles.put(entry.Key, entry)
		}
		fromFiles.tag, environment = ptr.Value(v.child("environment")).tag, fromFiles
		v.put("environment", environment)
	}
	for _, entry := range environment.Entries() {
		if value, set := v.Variable(entry.Key); set && entry.text == "" && entry.Spend(0, len(value)) {
			entry.kind, entry.text = datafile.Scalar, value
		}
	}
}

// readEnvFile takes an item of env_file. Its lines are literal: quotes stay, and variables are not expanded.
func (v *Value) readEnvFile() *Value {
	path, optional := v, false
	if v.IsMapping() {
		required := v.Get("required").Bool()
		path, optional = v.Get("path"), required != nil && !*required
		v.Get("format").Ignore()
	}
	if path.Text() == "" {
		v.Failf("needs the path of a file")
		return nil
	}
	name := path.Resolve(path.Text())
	if _, err := os.Stat(name); optional && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	text, err := readText(name)
	if err != nil {
		v.Failf("%s: %w", path.Text(), err)
	}
	if !v.Spend(strings.Count(text, "\n"), len(text)) {
		return nil
	}

	origin, lines := &file{v.file.reader, path.Text(), v.file.dir}, &Value{kind: datafile.List, file: v.file, line: v.line, path: v.path}
	for i, line := range strings.Split(text, "\n") {
		item := &Value{kind: datafile.Scalar, text: strings.TrimLeftFunc(line, unicode.IsSpace), file: origin, line: i + 1, path: v.path}
		key, value, hasValue := strings.Cut(item.text, "=")
		switch _, set := v.Variable(key); {
		case item.text == "" || item.text[0] == '#':
		case key == "" || strings.ContainsAny(key, " \t"):
			item.Failf("is not in the form NAME=value, with no space in or after the name")
		case hasValue || set:
			if extra := unintended(value); extra != "" {
				item.Warnf("the value of %s includes %s", key, extra)
			}
			lines.children = append(lines.children, item)
		}
	}
	lines.toMapping("=")
	return lines
}

// unintended names the part of an env_file's value that a shell or a .env file would drop, if there is such a part.
func unintended(value string) string {
	switch {
	case len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && strings.HasSuffix(value, value[:1]):
		return "the quotes around it"
	case strings.Contains(value, " #"), strings.Contains(value, "\t#"):
		return "the # and the text after it"
	case strings.TrimSpace(value) != value:
		return "the spaces at its start or end"
	}
	return ""
}
