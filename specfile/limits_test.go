package specfile_test

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/specfile"
)

const howToRaise = "to raise the limit, set MaxMiB in specfile.Options"

// fleet returns a list of ecs.DeploySpec, with 4 kB for each service.
func fleet(services int) []byte {
	var text bytes.Buffer
	for i := range services {
		fmt.Fprintf(&text, `- service:
    cluster: prod
    name: web-%d
    desiredCount: ${COUNT:-2}
    networkConfiguration: {awsvpcConfiguration: {subnets: [subnet-1, subnet-2]}}
    deploymentConfiguration: {deploymentCircuitBreaker: {enable: true, rollback: true}}
  taskDefinition:
    family: web-%[1]d
    containers:
      - name: web
        image: registry.example.com/web:${TAG}
        portMappings: [{containerPort: 80}]
        environment:
`, i)
		for j := range 80 {
			fmt.Fprintf(&text, "          - {name: SETTING_%d, value: abcde}\n", j)
		}
	}
	return text.Bytes()
}

func TestALargeFileNeedsAHigherLimit(t *testing.T) {
	data, opts := fleet(400), with(map[string]string{"TAG": "v1"})
	require.Greater(t, len(data), 1_600_000)
	_, err := specfile.ParseWith[[]ecs.DeploySpec](data, opts)
	require.ErrorIs(t, err, ensure.ErrInvalid)
	require.ErrorContains(t, err, "the limit is 1 MiB; "+howToRaise)

	opts.MaxMiB = 2
	specs, err := specfile.ParseWith[[]ecs.DeploySpec](data, opts)
	require.NoError(t, err)
	require.Len(t, specs, 400)
	assert.Equal(t, "web-399", specs[399].Service.Name)
	assert.Equal(t, "registry.example.com/web:v1", *specs[399].TaskDefinition.Containers[0].Image)
}

func TestEachLimitGrowsWithMaxMiB(t *testing.T) {
	long := strings.Repeat("a", 600_000)
	for cause, data := range map[string]string{
		"limit of 100000 values":   "[" + strings.Repeat("1,", 110_000) + "]",
		"what aliases expand to":   "[&a " + long + ", *a]",
		"what variables expand to": `["${LONG}", "${LONG}"]`,
	} {
		opts := with(map[string]string{"LONG": long})
		_, err := specfile.ParseWith[[]string]([]byte(data), opts)
		require.ErrorIs(t, err, ensure.ErrInvalid)
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, howToRaise)
		for _, opts.MaxMiB = range []int{2, math.MaxInt} {
			_, err = specfile.ParseWith[[]string]([]byte(data), opts)
			require.NoError(t, err, cause)
		}
	}
}

func TestExpansionStopsAtTheLimit(t *testing.T) {
	terabytes := "- " + strings.Repeat("${LONG}", 100_000)
	_, err := specfile.ParseWith[[]string]([]byte(terabytes), with(map[string]string{"LONG": strings.Repeat("a", 20<<20)}))
	require.ErrorContains(t, err, "line 1: the file exceeds the limit of 1 MiB")
}

func TestOnlyALimitThatCanBeRaisedSaysHow(t *testing.T) {
	_, tooLarge := ecs.ParseService(make([]byte, 2<<20))
	_, tooDeep := specfile.Parse[file]([]byte(strings.Repeat("[", 40) + strings.Repeat("]", 40)))
	for _, err := range []error{tooLarge, tooDeep} {
		require.ErrorContains(t, err, "the limit")
		assert.NotContains(t, err.Error(), "MaxMiB")
	}
}

func TestMarshalWithHasTheSameLimit(t *testing.T) {
	value := []string{strings.Repeat("a", 1<<20)}
	_, err := specfile.MarshalWith(value, nil)
	require.ErrorContains(t, err, howToRaise)
	data, err := specfile.MarshalWith(value, &specfile.Options{MaxMiB: 2})
	require.NoError(t, err)
	assert.Len(t, data, len("- \n")+1<<20)
}

func TestANegativeLimitIsInvalid(t *testing.T) {
	opts := &specfile.Options{MaxMiB: -1}
	_, parseErr := specfile.ParseWith[[]int]([]byte("[1]"), opts)
	_, marshalErr := specfile.MarshalWith([]int{1}, opts)
	for _, err := range []error{parseErr, marshalErr} {
		assert.Equal(t, []ensure.Problem{{Field: "maxMiB", Message: "must not be negative"}}, problemsOf(t, err))
	}
}

func BenchmarkParseWith(b *testing.B) {
	opts := with(map[string]string{"TAG": "v1"})
	opts.MaxMiB = 8
	for _, services := range []int{100, 400, 1600} {
		b.Run(strconv.Itoa(services), func(b *testing.B) {
			data := fleet(services)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				_, err := specfile.ParseWith[[]ecs.DeploySpec](data, opts)
				require.NoError(b, err)
			}
		})
	}
}
