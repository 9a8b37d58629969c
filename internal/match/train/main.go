// Train rebuilds the matcher's vocabulary of services and its head from the
// model-labelled files in data/. It prints their rates, cross-validated by task.
//
//	go generate ./internal/match/semantic
package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/hub"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

const networksPerGate = 12

func main() {
	out := flag.String("o", "trained.gob", "the file to write")
	flag.Parse()
	if err := run(*out); err != nil {
		log.Fatal(err)
	}
}

func run(out string) error {
	dir, err := hub.Pinned.Cached(context.Background(), os.Stderr)
	if err != nil {
		return err
	}
	loaded, err := encoder.Load(dir)
	if err != nil {
		return err
	}
	return train(&memo{loaded, map[string]encoder.Text{}}, out)
}

func train(e *memo, out string) error {
	c, err := readCorpus(data)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded, so that a rebuild gives the same file
	examples := buildExamples(e, c, random)
	trained := semantic.Trained{Vocabulary: *buildVocabulary(e, c), Head: fitHead(examples, networksPerGate, random)}
	fmt.Printf("%d scenarios, %d tasks, %d services, %d examples\n",
		len(c.scenarios), len(trained.Vocabulary.Tasks), len(trained.Vocabulary.Services), len(examples))
	crossValidate(examples, random)

	var file bytes.Buffer
	if err := gob.NewEncoder(&file).Encode(trained); err != nil {
		return err
	}
	return os.WriteFile(out, file.Bytes(), 0o600)
}

// crossValidate scores each fold with a head, and a vocabulary, made without it.
func crossValidate(examples []example, random *rand.Rand) {
	var counts [serves + 1]struct {
		rows, forcedYes float64
		outcomes        [decision.Pass + 1]float64
	}
	for fold := range folds {
		head := fitHead(slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.fold == fold }), 1, random)
		for _, e := range examples {
			if e.fold != fold {
				continue
			}
			a, count := head.Assess(e.features, e.possible), &counts[e.fault]
			count.rows++
			count.outcomes[a.Outcome]++
			if a.Score >= 0.5 {
				count.forcedYes++
			}
		}
	}
	fmt.Printf("%-13s %6s %8s %8s %11s\n", "Kind", "Rows", "Allowed", "Denied", "Forced yes")
	for fault, name := range [...]string{"unrelated", "lookalike", "bundled", "excluded", "wrong entity", "serves"} {
		c := counts[fault]
		fmt.Printf("%-13s %6.0f %7.1f%% %7.1f%% %10.1f%%\n", name, c.rows,
			100*c.outcomes[decision.Pass]/c.rows, 100*c.outcomes[decision.Deny]/c.rows, 100*c.forcedYes/c.rows)
	}
}
