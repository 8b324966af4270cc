"""Knowledge tracing, peer grading and RCAT. Networks train for one epoch."""

from copy import deepcopy
from functools import cache, partial

import numpy as np

from psycat import kt, peer, plot, rcat

from .inputs import answers, command, drawing, each, form, new_path, written
from .measuring import case

by_students = partial(case, unit="students", small=20, usual=100)
MODELS = {
    "BKT": kt.BKT,
    "MultilevelKT": kt.MultilevelKT,
    "ItemMean": kt.ItemMean,
    "ShareRight": kt.ShareRight,
    "LogisticKT": lambda: kt.LogisticKT(rng=1),
    "DKT": lambda: kt.DKT(rng=1, max_iter=1),
    "DKVMN": lambda: kt.DKVMN(rng=1, max_iter=1),
    "DKVMNF": lambda: kt.DKVMNF(rng=1, max_iter=1),
    "Blend": lambda: kt.Blend(rng=1, max_iter=1),
}


@cache
def log(n, length=45):
    return kt.random_log(n, length, n_skills=11, n_items=130, rng=75)


@cache
def tracer(name):
    return MODELS[name]().fit(log(60))


@by_students("kt.random_log, split", usual=500)
def _(n):
    return lambda: kt.split(kt.random_log(n, rng=1), rng=1)


@by_students("kt.read_log", usual=500)
def _(n):
    return partial(kt.read_log, written(log, n))


for name in MODELS:
    by_students(f"kt.{name}.fit")(lambda n, m=name: partial(MODELS[m]().fit, log(n)))
    by_students(f"kt.{name}.evaluate")(lambda n, m=name: partial(tracer(m).evaluate, log(n)))

for name in ["BKT", "MultilevelKT", "LogisticKT", "DKT", "DKVMNF"]:

    @case(f"kt.{name}, live", "answers", 5, 20)
    def _(n, name=name):
        def follow(student):
            for step in range(n):
                student.predict("Q1", time=step)
                student.update(f"Q{1 + step % 9}", step % 2, time=step)
            return student.mastery()

        return partial(follow, tracer(name).start())

    @case(f"kt.{name}.predict, long histories", "answers each", 20, 500)
    def _(n, name=name):
        return partial(tracer(name).predict, log(10, n))

    @case(f"kt.{name}.fit, many skills", "skills", 10, 100)
    def _(n, name=name):
        return partial(MODELS[name]().fit, kt.random_log(100, n_skills=n, n_items=5 * n, rng=1))

    @by_students(f"kt.{name}.update")
    def _(n, name=name):
        late = log(n).groupby("student").cumcount() >= 40
        return partial(deepcopy(tracer(name)).update, log(n)[late], log(n)[~late])

    @case(f"kt.{name}, a stored student", "answers", 10, 50)
    def _(n, name=name):
        model = tracer(name)
        student = model.start(log(1, n))
        return each(
            partial(student.save, "student.json"),
            partial(kt.Student.load, "student.json", model),
            lambda: kt.Student.from_json(student.to_json(), model),
        )


@by_students("kt.mastery_table")
def _(n):
    return partial(kt.mastery_table, log(n))


@case("kt.MultilevelKT.recommend, mastery_interval", "answers", 10, 50)
def _(n):
    model, history = tracer("MultilevelKT"), log(1, n)
    return each(partial(model.recommend, history), model.start(history).mastery_interval)


@case("kt.mastery, plot.mastery_heatmap", "answers", 10, 50)
def _(n):
    history = log(1, n)
    return drawing(lambda: plot.mastery_heatmap(tracer("DKT").mastery(history), history))


@case("kt.DKT.recommend", "answers", 10, 50)
def _(n):
    return partial(tracer("DKT").recommend, log(1, n))


@case("kt.influence, clusters, figure", "skills", 5, 15, 47, work=lambda n: n**2)
def _(n):
    model = traced_skills(n)

    def figure():
        influence = model.influence()
        kt.excess_influence(influence)
        plot.influence_graph(influence, kt.clusters(influence))

    return drawing(figure)


@cache
def traced_skills(n):
    return MODELS["DKT"]().fit(kt.random_log(30, n_skills=n, n_items=3 * n, rng=1))


@case("kt save, load", "skills", 5, 15)
def _(n):
    return each(partial(traced_skills(n).save, "model.npz"), partial(kt.load, "model.npz"))


@case("kt.auc, calibration, figure", "answers", 100, 50_000)
def _(n):
    rng = np.random.default_rng(1)
    predicted = rng.random(n)
    correct = rng.random(n) < predicted
    figure = drawing(lambda: plot.reliability_diagram(kt.calibration(correct, predicted)))
    return each(partial(kt.auc, correct, predicted), figure)


@by_students("kt.compare", usual=50)
def _(n):
    return partial(kt.compare, log(n), ["logistic"], folds=2, rng=1)


@by_students("psycat trace")
def _(n):
    return command("trace", written(log, n), "--model", "logistic", "--out", new_path(".csv"))


@by_students("psycat mastery, kt.class_mastery")
def _(n):
    return command("mastery", written(log, n), "--out", new_path(".csv"))


@cache
def reviews(n):
    return peer.simulate_class(n, step=1, rng=76)[0]


def teacher(n):
    return reviews(n).groupby("gradee")["score"].median().iloc[::5]


def mastery(n):
    return teacher(n).rename("mastery").rename_axis("grader") / 10


@cache
def graded(n):
    return peer.grade(reviews(n), scale=(0, 10), n_draws=200, keep_draws=True, rng=1)


@by_students("peer.assign_reviews, simulate_class", usual=3000)
def _(n):
    assign = partial(peer.assign_reviews, range(n), rng=1)
    return each(assign, partial(peer.simulate_class, n, rng=1))


@by_students("peer, three readers", usual=300)
def _(n):
    return each(
        partial(peer.read_reviews, written(reviews, n)),
        partial(peer.read_teacher, written(teacher, n)),
        partial(peer.read_mastery, written(mastery, n)),
    )


for name in ["bounded", "pg1"]:
    by_students(f"peer.grade, {name}", usual=200)(
        lambda n, m=name: partial(peer.grade, reviews(n), teacher(n), model=m, scale=(0, 10), rng=1)
    )


@by_students("peer.grade, a rubric", usual=60)
def _(n):
    marks = (
        reviews(n).rename(columns={"score": "logic"}).assign(style=reviews(n)["score"][::-1].array)
    )
    return partial(peer.grade, marks, criteria=["logic", "style"], scale=(0, 10), rng=1)


@by_students("peer.task_mastery")
def _(n):
    return partial(peer.task_mastery, answers(n, form()), form().q, ["A1", "A2"])


@by_students("peer.tables, suggest, evaluate, posterior")
def _(n):
    views = (partial(view, graded(n)) for view in (peer.tables, peer.suggest, peer.posterior))
    return each(*views, partial(peer.evaluate, graded(n), teacher(n)))


@by_students("plot, three peer figures")
def _(n):
    return each(
        drawing(plot.peer_scores, graded(n)),
        drawing(plot.peer_graders, graded(n)),
        drawing(plot.peer_agreement, graded(n), teacher(n)),
    )


@by_students("psycat grade", usual=200)
def _(n):
    return command("grade", written(reviews, n), "--scale", 0, 10, "--out", new_path(".csv"))


BRIEF = {"max_iter": 1, "updates": 5, "rng": 1}
by_learners = partial(case, unit="students", small=40, usual=200)


@cache
def course(n):
    return rcat.random_course(n, rng=77)


@cache
def trained(n):
    study = rcat.Study(*course(n), **BRIEF)
    return study, study.policy


@by_learners("rcat.random_course, make_episodes")
def _(n):
    return lambda: rcat.make_episodes(*rcat.random_course(n, rng=1)).to_frame()


def course_items(n):
    return rcat.random_course(5, n_chapters=n, rng=1)[1]


@case("rcat.read_items, Course", "chapters", 2, 5)
def _(n):
    path = written(course_items, n)
    return lambda: rcat.Course(rcat.read_items(path))


@by_learners("rcat.train")
def _(n):
    return partial(rcat.train, *course(n), **BRIEF)


@by_learners("rcat.compare")
def _(n):
    return partial(rcat.compare, *course(n), repeats=1, **BRIEF)


@by_learners("rcat.Study.run, evaluate, auc")
def _(n):
    study, _ = trained(n)

    def judge():
        run = study.run(repeats=1)
        return rcat.evaluate(run), run.path(0), study.auc()

    return judge


@case("rcat.train, many items", "items a concept", 8, 20)
def _(n):
    return partial(rcat.train, *rcat.random_course(60, items_per_concept=n, rng=1), **BRIEF)


@case("rcat live test, save, load, figure", "earlier answers", 10, 30)
def _(n):
    history = course(40)[0].head(n).assign(student=0)

    def sit(policy):
        policy.save("policy.npz")
        test = rcat.Policy.load("policy.npz").start(2, history)
        while (item := test.next_item()) is not None:
            test.answer(item, 1)
        test.explain(), test.report()
        plot.rcat_path(test.path())

    return drawing(sit, trained(40)[1])


@case("rcat live test, resumed each step", "earlier answers", 10, 30)
def _(n):
    history, policy = course(40)[0].head(n).assign(student=0), trained(40)[1]

    def sit():
        test = policy.start(2, history)
        test.skip(test.next_item())
        while (item := test.next_item()) is not None:
            test.answer(item, 1)
            test = rcat.PolicyTest.from_json(test.to_json(), policy)
        test.save("test.json")
        return rcat.PolicyTest.load("test.json", policy)

    return sit
