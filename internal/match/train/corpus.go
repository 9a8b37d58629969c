package main

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

//go:embed data/*.txt
var data embed.FS

// scenario is one or more wordings of a task, and purchases labelled for it.
type scenario struct {
	tasks      []string
	categories string
	purchases  []purchase
}

type purchase struct {
	text string
	label
}

// serves stands for the absence of a fault.
const serves = semantic.Faults

// label is what a mark says of a purchase, and how much its examples weigh.
type label struct {
	fault  semantic.Fault
	weight float64
}

var labels = map[byte]label{
	'd': {serves, 2}, '+': {serves, 1}, '=': {serves, 2},
	's': {semantic.Lookalike, 1.3}, 'n': {semantic.Lookalike, 0.8},
	'b': {semantic.Bundled, 1}, 'x': {semantic.Excluded, 1.5}, 'e': {semantic.WrongEntity, 1.2},
}

type corpus struct {
	scenarios []scenario
	// goods serve none of the tasks, or nearly none.
	goods []string
}

func (s scenario) serving() []string {
	var texts []string
	for _, p := range s.purchases {
		if p.fault == serves {
			texts = append(texts, p.text)
		}
	}
	return texts
}

// readCorpus reads the format that data/README.md describes.
func readCorpus(files fs.FS) (*corpus, error) {
	names, err := fs.Glob(files, "data/*.txt")
	if err != nil {
		return nil, err
	}
	c := &corpus{}
	for _, name := range names {
		file, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		for i, line := range strings.Split(strings.TrimSpace(string(file)), "\n") {
			if !c.add(strings.TrimSpace(line)) {
				return nil, fmt.Errorf("%s:%d: a line starts with one of # = ? @ ! d + s n b x e and a space, after a # or = line", name, i+1)
			}
		}
	}
	return c, nil
}

func (c *corpus) add(line string) bool {
	if len(line) < 3 || line[1] != ' ' {
		return false
	}
	mark, rest := line[0], line[2:]
	switch mark {
	case '!':
		c.goods = append(c.goods, strings.Split(rest, "; ")...)
		return true
	case '#':
		c.scenarios = append(c.scenarios, scenario{tasks: []string{rest}})
		return true
	case '=':
		c.scenarios = append(c.scenarios, scenario{})
	}
	if len(c.scenarios) == 0 {
		return false
	}
	s := &c.scenarios[len(c.scenarios)-1]
	label, isLabel := labels[mark]
	switch {
	case mark == '?':
		s.tasks = append(s.tasks, strings.Split(rest, "; ")...)
	case mark == '@':
		s.categories = rest
	case isLabel:
		for text := range strings.SplitSeq(rest, "; ") {
			s.purchases = append(s.purchases, purchase{text, label})
		}
	default:
		return false
	}
	return true
}
