package main

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/batch"
	"github.com/safe4-proxy/safe4/internal/match/semantic"
)

func TestDataIsWellFormedAndHoldsNoMeasuredTask(t *testing.T) {
	c, err := readCorpus(data)
	if err != nil {
		t.Fatal(err)
	}
	trained := map[string]bool{}
	for _, s := range c.scenarios {
		if len(s.tasks) == 0 || len(s.serving()) == 0 {
			t.Errorf("a scenario needs a task and a purchase that serves it: %+v", s)
		}
		for _, task := range s.tasks {
			trained[task] = true
		}
	}
	for _, set := range []string{"purchases", "fresh", "categories"} {
		rows, err := batch.ReadFile("../testdata/"+set+".jsonl", nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			if trained[row.Task] {
				t.Errorf("%s is measured on a task of the training data: %s", set, row.Task)
			}
		}
	}
}

func TestBadDataLineIsNamed(t *testing.T) {
	_, err := readCorpus(fstest.MapFS{"data/a.txt": {Data: []byte("# Task\nz Thing")}})
	if err == nil || !strings.HasPrefix(err.Error(), "data/a.txt:2:") {
		t.Error(err)
	}
}

func TestEachGateLearnsItsOwnFault(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	possible := [semantic.Faults]bool{true, true, true, true, true}
	// A fault shows as its own feature being far from zero, on either side.
	draw := func(fault semantic.Fault) []float64 {
		features := make([]float64, serves+1)
		for i := range features {
			features[i] = random.NormFloat64() / 10
		}
		features[fault] += float64(2*random.IntN(2) - 1)
		return features
	}
	var examples []example
	for i := range 600 {
		fault := semantic.Fault(i) % (serves + 1)
		examples = append(examples, example{label: label{fault, 1}, features: draw(fault), possible: possible})
	}
	head := fitHead(examples, 1, random)
	for fault := range semantic.Faults {
		if got := head.Assess(draw(fault), possible); got.Outcome != decision.Deny || got.Risks[fault] < 0.9 {
			t.Errorf("fault %d: %+v", fault, got)
		}
	}
	if got := head.Assess(draw(serves), possible); got.Outcome != decision.Pass {
		t.Errorf("no fault: %+v", got)
	}
}
