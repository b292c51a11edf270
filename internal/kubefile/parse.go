// Package kubefile builds a sealos image from a Kubefile, the part of a Dockerfile that runs nothing.
package kubefile

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/sealos"
)

type instruction struct {
	line       int
	verb, rest string
}

// instructions joins continued lines, and drops comments.
func instructions(text string) (all []instruction) {
	var pending instruction
	for number, line := range strings.Split(strings.TrimPrefix(text, "\ufeff")+"\n", "\n") {
		line = strings.TrimRight(line, " \t\r")
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			continue
		}
		if pending.line == 0 {
			pending.line = number + 1
		}
		part, continued := strings.CutSuffix(line, `\`)
		if pending.rest += part; !continued {
			all, pending = append(all, pending.split()), instruction{}
		}
	}
	if strings.TrimSpace(pending.rest) != "" {
		all = append(all, pending.split())
	}
	return all
}

func (i instruction) split() instruction {
	text := strings.TrimSpace(i.rest)
	verb := strings.Fields(text)[0]
	return instruction{i.line, strings.ToUpper(verb), strings.TrimSpace(text[len(verb):])}
}

// command reads a JSON list, or else a line for the shell.
func (i instruction) command() (elements []string) {
	if json.Unmarshal([]byte(i.rest), &elements) != nil {
		return []string{"/bin/sh", "-c", i.rest}
	}
	return elements
}

// arguments reads a JSON list, or else words.
func (i instruction) arguments(env sealos.Env) (arguments []string, err error) {
	if json.Unmarshal([]byte(i.rest), &arguments) != nil {
		return words(i.rest, env)
	}
	for n, argument := range arguments {
		arguments[n] = os.Expand(argument, env.Get)
	}
	return arguments, nil
}

var variable = regexp.MustCompile(`^\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})`)

// words splits at spaces as a Dockerfile does: quotes group, a backslash escapes, and variables are filled in.
func words(text string, env sealos.Env) (all []string, err error) {
	var word strings.Builder
	var quote byte
	started := false
	for text += " "; text != ""; text = text[1:] {
		c, reference := text[0], variable.FindStringSubmatch(text)
		switch {
		case quote == 0 && (c == ' ' || c == '\t'):
			if started {
				all = append(all, word.String())
			}
			word.Reset()
			started = false
			continue
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == '\\' && len(text) > 2 && (quote == 0 || (quote == '"' && strings.IndexByte(`"\$`, text[1]) >= 0)):
			text = text[1:]
			word.WriteByte(text[0])
		case reference != nil && quote != '\'':
			value := env.Get(reference[1] + reference[2])
			if value == "" {
				value = reference[3]
			}
			word.WriteString(value)
			text = text[len(reference[0])-1:]
		default:
			word.WriteByte(c)
		}
		started = true
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	return all, nil
}

// assignments reads "K=V K=V", or the older "K the value".
func assignments(words []string) ([]string, error) {
	if len(words) > 1 && !strings.Contains(words[0], "=") {
		return []string{words[0] + "=" + strings.Join(words[1:], " ")}, nil
	}
	for _, word := range words {
		if strings.Index(word, "=") < 1 {
			return nil, errors.New("it takes KEY=value")
		}
	}
	return words, nil
}
