package ensure_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func pages(t *testing.T) []string {
	files, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return append(files, "README.md")
}

// asFile gives a block of declarations the imports that it uses.
func asFile(block string) string {
	if strings.HasPrefix(block, "package ") {
		return block
	}
	head := "package docs; "
	for name, path := range map[string]string{
		"context": "context", "errors": "errors", "fmt": "fmt", "os": "os", "testing": "testing", "time": "time",
		"exec": "os/exec", "tls": "crypto/tls",
		"awsecs": "github.com/aws/aws-sdk-go-v2/service/ecs", "corev1": "k8s.io/api/core/v1", "ensure": module,
		"cloudwatchlogs": "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs", "tasklogs": module + "/ecs/tasklogs",
		"types": "github.com/aws/aws-sdk-go-v2/service/ecs/types",
		"ecs":   module + "/ecs", "ecstest": module + "/ecs/ecstest", "swarm": module + "/swarm", "swarmtest": module + "/swarm/swarmtest",
		"openshift": module + "/openshift", "openshifttest": module + "/openshift/openshifttest",
		"stack": module + "/swarm/stack", "dockerenv": module + "/swarm/dockerenv",
		"batch": module + "/batch", "specfile": module + "/specfile", "waitfor": module + "/waitfor",
		"waitfortest": module + "/waitfor/waitfortest", "sql": "database/sql",
	} {
		if regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(block) {
			head += "import " + name + ` "` + path + `"; `
		}
	}
	return head + block
}

func TestCodeInTheDocsCompiles(t *testing.T) {
	t.Parallel()
	config, blocks := types.Config{Importer: compiled(t)}, 0
	for _, page := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			blocks++
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, page, asFile(block[1]), 0)
			if err == nil {
				_, err = config.Check("docs", positions, []*ast.File{file}, nil)
			}
			require.NoError(t, err, block[1])
		}
	}
	assert.Positive(t, blocks)
}

func TestREADMEShowsWhatItsProgramPrints(t *testing.T) {
	t.Parallel()
	shown := regexp.MustCompile("(?s)```go\n(package main.*?)```\n\n```\n(.*?)```").FindStringSubmatch(read(t, "README.md"))
	require.NotNil(t, shown)
	program := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(program, []byte(shown[1]), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, shown[2], string(output))
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		prose := goBlock.ReplaceAllString(read(t, page), "")
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			require.NoError(t, err, page)
			if heading := link[2]; heading != "" {
				assert.Regexp(t, `(?mi)^#+ `+strings.ReplaceAll(heading, "-", ".")+`$`, read(t, target), "%s links to it", page)
			}
		}
	}
}
