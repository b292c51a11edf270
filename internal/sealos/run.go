package sealos

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Run is what an application was last run with.
type Run struct {
	Name string `json:"name"`
	// Serial is the image's.
	Serial  int         `json:"serial,omitempty"`
	Env     Env         `json:"env,omitempty"`
	Configs []ConfigSum `json:"configs,omitempty"`
	// Number counts the runs that have ended, and On is the master that did the last.
	Number int        `json:"number"`
	On     netip.Addr `json:"on"`
}

// ConfigSum stands for a Config.
type ConfigSum struct {
	Path string `json:"path"`
	// Aimed means that it names the image.
	Aimed  bool   `json:"aimed,omitempty"`
	Digest string `json:"digest"`
}

// RunWith describes a run of the image with the user's variables and Configs.
func (i Image) RunWith(env Env, configs []clusterfile.Config) Run {
	run := Run{Name: i.Name, Serial: i.Serial, Env: slices.Concat(i.Given, env)}
	for _, config := range i.Matching(configs) {
		digest := sha256.Sum256([]byte(string(config.Strategy) + "\n" + config.Data))
		run.Configs = append(run.Configs, ConfigSum{config.Path, config.Match != "", fmt.Sprintf("%x", digest[:16])})
	}
	return run
}

// Key is the same only for another attempt at the same run.
func (r Run) Key() string {
	text, _ := json.Marshal(r) // strings, numbers and addresses always encode
	return fmt.Sprintf("%s %d %.8x", r.Name, r.Number, sha256.Sum256(text))
}

// SameInputs reports that no variable and no Config differs.
func (r Run) SameInputs(other Run) bool {
	return len(r.Env.Differing(other.Env)) == 0 && slices.Equal(r.Configs, other.Configs)
}

// Affected names the variables and Configs that differ between two runs, and that the image has a use for.
func (i Image) Affected(files Files, before, now Run) (causes []string) {
	for _, name := range before.Env.Differing(now.Env) {
		if _, declared := i.Env.Lookup(name); declared || i.mentions(files, name) {
			causes = append(causes, name)
		}
	}
	for _, config := range slices.Concat(before.Configs, now.Configs) {
		elsewhere := func(other ConfigSum) bool { return other.Path != config.Path }
		same := slices.Equal(slices.DeleteFunc(slices.Clone(before.Configs), elsewhere), slices.DeleteFunc(slices.Clone(now.Configs), elsewhere))
		// A Config with no match puts its file into every image, most of which never look at it.
		used := config.Aimed || files.kinds[config.Path] != 0 || files.kinds[path.Dir(config.Path)] != 0 || i.mentions(files, config.Path)
		if !same && used && !slices.Contains(causes, config.Path) {
			causes = append(causes, config.Path)
		}
	}
	return causes
}

// mentions looks for a word in the commands and in every text file.
func (i Image) mentions(files Files, word string) bool {
	whole := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(word) + `($|\W)`)
	for _, content := range files.text {
		if bytes.Contains(content, []byte(word)) && whole.Match(content) {
			return true
		}
	}
	return whole.MatchString(strings.Join(i.elements(), "\n"))
}
