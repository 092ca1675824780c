package composefile

import (
	"regexp"
	"strings"
)

var (
	// reference matches an escaped dollar sign, $NAME, or the start of ${NAME} up to its brace or its operator.
	reference = regexp.MustCompile(`^\$(?:\$|([A-Za-z_]\w*)|\{(?:([A-Za-z_]\w*)(\}|:?[-+?]))?)`)
	// withDefault matches a variable and its default as the docker command finds them, which is even without braces.
	withDefault = regexp.MustCompile(`\$\$|\$([A-Za-z_]\w*)(:?[-?])([^}]*)|\$\{([A-Za-z_]\w*)(:?-)([^}]*)\}`)
	endsInWord  = regexp.MustCompile(`\w$`)
)

// interpolate expands the variables of a Compose file's scalar. Where the docker command reads a variable otherwise
// than the specification does, the variable is first rewritten to what the docker command means.
func (v *Value) interpolate() {
	if !strings.Contains(v.text, "$") {
		return
	}
	text := withDefault.ReplaceAllStringFunc(v.text, func(match string) string {
		parts := withDefault.FindStringSubmatch(match)
		switch name, operator, fallback := parts[1]+parts[4], parts[2]+parts[5], parts[3]+parts[6]; {
		case parts[1] != "":
			v.Warnf("all that follows $NAME%s is read as the variable's default or error message; write ${NAME}%[1]s to keep it", operator)
			return "${" + name + operator + strings.ReplaceAll(fallback, "$", "$$") + "}"
		case strings.ContainsAny(fallback, "${") && !strings.Contains(fallback, "${"):
			v.Warnf("the default of %s is literal, and ends at the first }", name)
			return "${" + name + operator + strings.ReplaceAll(fallback, "$", "$$") + "}"
		}
		return match
	})
	v.text, v.expanded = v.expand(text), true
}

// expand follows the specification. compose-go's own expansion prints warnings, takes
// quadratic time, and puts the values of variables into its errors.
func (v *Value) expand(text string) string {
	e := expansion{Value: v, rest: text}
	return e.read(0, true)
}

// expansion reads a text from left to right.
type expansion struct {
	*Value
	rest string
}

// read expands the rest of the text, or at a depth above zero the rest of a default. A default
// that is not needed is only passed over.
func (e *expansion) read(depth int, needed bool) string {
	const maxDepth = 32
	var text strings.Builder
	for {
		i := strings.IndexAny(e.rest, "$}")
		if i < 0 {
			if depth > 0 {
				e.malformed()
			}
			return text.String() + e.rest
		}
		before, parts := e.rest[:i], reference.FindStringSubmatch(e.rest[i:])
		if parts == nil {
			parts = []string{e.rest[i : i+1]}
		}
		text.WriteString(before)
		e.rest = e.rest[i+len(parts[0]):]

		switch token := parts[0]; {
		case token == "}" && depth > 0:
			return text.String()
		case token == "}", token == "$", token == "$$":
			text.WriteByte(token[0])
		case token == "${", depth == maxDepth:
			e.malformed()
		case parts[1] == "" && parts[3] != "}":
			text.WriteString(e.choose(parts[2], parts[3], depth, needed))
		case needed:
			text.WriteString(e.plain(parts[1]+parts[2], parts[1] != "" && endsInWord.MatchString(before)))
		}
	}
}

func (e *expansion) malformed() {
	e.Failf("a variable is malformed; write a literal $ as $$")
	e.rest = ""
}

// plain returns a variable that has no default. A dollar sign inside a word is often part
// of a password, so the warning then leaves out the name.
func (e *expansion) plain(name string, insideWord bool) string {
	value, set := e.lookUp(name)
	if !set && insideWord {
		e.Warnf("a $ inside a word starts a variable that is not set, so the variable is empty; write a literal $ as $$")
	} else if !set {
		e.Warnf("the variable %s is not set, so it is empty; write a literal $ as $$", name)
	}
	return value
}

// choose expands a variable that has an operator, such as ${NAME:-default}. With a colon, empty counts as not set.
func (e *expansion) choose(name, operator string, depth int, needed bool) string {
	value, set := e.lookUp(name)
	operator, mustHaveText := strings.CutPrefix(operator, ":")
	set = set && (value != "" || !mustHaveText)

	start, useOperand := e.rest, operator == "-" && !set || operator == "+" && set
	operand := e.read(depth+1, needed && useOperand)
	if useOperand {
		return operand
	}
	if needed && operator == "?" && !set {
		message := strings.TrimSuffix(start[:len(start)-len(e.rest)], "}") // as typed, since a variable in it could hold a secret
		e.Failf("%s", strings.TrimSuffix("required variable "+name+" is missing a value: "+message, ": "))
	}
	return value
}

func (e *expansion) lookUp(name string) (value string, set bool) {
	if value, set = e.Variable(name); !e.Spend(0, len(value)) {
		return "", set
	}
	return value, set
}
