package stack_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/swarm/stack"
)

func noisy() files {
	return files{".env": "TAG=${MAJOR}.$MINOR\nMAJOR=ignored\nHASH='$apr1$x'\nexport QUOTED=\"a ${NONE:-${DEEP}}b\" # note\nWINS=file\n", "stack.yml": `
version: "3.9"
services:
  web:
    image: app:${TAG}
    read_only: "yes"
    environment: ["A=${A:-a} ${UNSET} $$B", "H=$HASH", "Q=${QUOTED}", "W=${WINS}", "P=${TAG:+set}${NONE+set}"]
    networks: [old]
networks: {old: {external: {name: proxy}}}
`}
}

func TestVariables(t *testing.T) {
	source := noisy().write(t)
	t.Setenv("MAJOR", "1")
	t.Setenv("WINS", "process")
	source.Env, source.DotEnv = nil, filepath.Join(filepath.Dir(source.Files[0]), ".env")
	spec, warnings := loaded(t, source)
	assert.Equal(t, "app:1.", spec.Services[0].Image)
	assert.Equal(t, map[string]string{"A": "a  $B", "H": "$apr1$x", "Q": "a b", "W": "process", "P": "set"}, spec.Services[0].Env)
	assert.Equal(t, `dotEnv: .env:1: the variable MINOR is not set, so it is empty; write a literal $ as $$
dotEnv: .env:4: the variable DEEP is not set, so it is empty; write a literal $ as $$
services.web.environment[0]: stack.yml:7: the variable UNSET is not set, so it is empty; write a literal $ as $$`, warnings)
	assert.Equal(t, "proxy", spec.Services[0].Networks[0].Name)

	source.DotEnv = ""
	_, err := stack.Load(t.Context(), source)
	require.ErrorContains(t, err, `"app:"`, "a .env file is read only on request")
}

// A logger can hold on to the standard error that the process started with, so only another process can tell.
func TestLoadPrintsNothing(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run", "^(TestVariables|TestEveryKeyThatSwarmHonours)$").CombinedOutput()
	require.NoError(t, err)
	assert.Regexp(t, `^PASS\n(coverage.*\n)?$`, string(output))
}

func TestEnvFileIsLiteralAndWarns(t *testing.T) {
	t.Parallel()
	spec, warnings := loaded(t, files{"a.env": "A=1 # one\nB=2 \nC=a#b c\n", "stack.yml": "services: {web: {image: app, env_file: a.env}}"}.write(t))
	assert.Equal(t, map[string]string{"A": "1 # one", "B": "2 ", "C": "a#b c"}, spec.Services[0].Env)
	assert.Equal(t, `services.web.env_file: a.env:1: the value of A includes the # and the text after it
services.web.env_file: a.env:2: the value of B includes the spaces at its start or end`, warnings)
}

// oddVariables has the variables that the docker command reads otherwise than the specification does.
func oddVariables(t *testing.T) stack.Source {
	source := files{"stack.yml": `
services:
  web:
    image: localhost:1/app
    environment:
      A: $T-alpine
      B: $U-alpine
      C: http://$T?x=1
      D: ${U:-a$$b$T}
      E: '${T:-{"a":1}}'
      F: "${U:-a\nb} {$T}"
      G: pa$hunter2
`}.write(t)
	source.Env = map[string]string{"T": "1"}
	return source
}

func TestVariablesAreReadAsByTheDockerCommand(t *testing.T) {
	t.Parallel()
	spec, warnings := loaded(t, oddVariables(t))
	assert.Equal(t, map[string]string{"A": "1", "B": "alpine", "C": "http://1", "D": "a$$b$T", "E": "1}", "F": "a\nb {1}", "G": "pa"}, spec.Services[0].Env)
	assert.Equal(t, `services.web.environment.A: stack.yml:6: all that follows $NAME- is read as the variable's default or error message; write ${NAME}- to keep it
services.web.environment.B: stack.yml:7: all that follows $NAME- is read as the variable's default or error message; write ${NAME}- to keep it
services.web.environment.C: stack.yml:8: all that follows $NAME? is read as the variable's default or error message; write ${NAME}? to keep it
services.web.environment.D: stack.yml:9: the default of U is literal, and ends at the first }
services.web.environment.E: stack.yml:10: the default of T is literal, and ends at the first }
services.web.environment.G: stack.yml:12: a $ inside a word starts a variable that is not set, so the variable is empty; write a literal $ as $$`, warnings)
}

func TestDotEnv(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"V=a b  ": "a b", " export V = a#b # c\n": "a#b", "V: a": "a", "V=": "", "V= # none": "", "V=#a": "#a", "V\nV=a\nV": "a",
		"# $P\nV=${P-80}": "80", "V=a\nV=$V-b": "a-b", "V=${L:-early}\nL=late": "early", "GIVEN=file\nV=$GIVEN": "given",
		`V='$a \'b\' \n' # c`: `$a 'b' \n`, `V="\$a $$b \"$GIVEN\"\n\\"`: "$a $b \"given\"\n\\", "V=\"a\nb\"\nW=c": "a\nb", `V=a"b`: `a"b`,
	} {
		source := files{".env": text, "stack.yml": "services: {web: {image: app, labels: {v: '${V?}'}}}"}.write(t)
		source.Env, source.DotEnv = map[string]string{"GIVEN": "given"}, filepath.Join(filepath.Dir(source.Files[0]), ".env")
		spec, warnings := loaded(t, source)
		assert.Equal(t, want, spec.Services[0].ContainerLabels["v"], text)
		assert.Empty(t, warnings, text)
	}
	for text, want := range map[string]string{
		"# $P\nV=${P?}": ".env:2: required variable P is missing a value", "A='\n'\nV=\"a\" b": ".env:3: is not in the form NAME=value",
		"V=a\n" + strings.Repeat("V=$V$V\n", 60): "the limit of 64 MiB",
	} {
		source := files{".env": text, "stack.yml": "services: {web: {image: app}}"}.write(t)
		source.DotEnv = filepath.Join(filepath.Dir(source.Files[0]), ".env")
		_, err := stack.Load(t.Context(), source)
		require.ErrorContains(t, err, want)
	}
}

func TestVariableThatIsNotSetLeavesASettingOut(t *testing.T) {
	t.Parallel()
	spec := files{"stack.yml": `
services:
  web: {image: app, dns: [$U], extra_hosts: [$U], deploy: {resources: {limits: {cpus: $U}}}}
networks: {default: {driver: $U}}`}.load(t)
	assert.Equal(t, "name: shop_web\nimage: app\nnetworks:\n  - name: shop_default\n    aliases: [web]\ndns:\n  servers: []\n", brief(spec.Services[0]))
}
