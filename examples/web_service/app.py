"""An adaptive test on the web, for any number of worker processes.

In this folder, with Flask and Gunicorn installed::

    python make_bank.py term
    export TERM_FOLDER=term
    gunicorn --workers 4 --threads 4 --preload --bind 127.0.0.1:8000 "app:create_app()"

Students sign in by typing an id. Put your own sign-in in its place before real use.
"""

import os
import re
from pathlib import Path

from flask import Flask, abort, redirect, render_template, request, session, url_for

import psycat

TITLE = "Arithmetic"
EXPOSURE = psycat.RestrictiveThreshold(max_rate=0.2)


class Term:
    """The bank and the record in a folder. A bank that is saved anew is taken up at once."""

    def __init__(self, folder):
        self.folder, self._loaded = Path(folder), None
        blueprint = psycat.read_blueprint(self.folder / "blueprint.csv")
        self.settings = {"length": 12, "exposure": EXPOSURE, "constraints": blueprint}
        # Refuse a design that cannot hold, and compile, before any student is waiting.
        bank = self.record().bank
        psycat.simulate(bank, 1000, n_jobs=1, progress=False, **self.settings)
        rehearsal = psycat.AdaptiveTest(bank, record=psycat.ExposureRecord(bank), **self.settings)
        while (item := rehearsal.next_item()) is not None:
            rehearsal.omit(item)
        psycat.report_page(rehearsal)

    def record(self):
        file = self.folder / "bank.json"
        version = file.stat().st_mtime_ns, file.stat().st_ino
        if self._loaded is None or self._loaded[0] != version:
            bank = psycat.ItemBank.load(file)
            self._loaded = version, psycat.ExposureRecord.open(self.folder / "term.db", bank)
        return self._loaded[1]

    def test(self, student):
        record = self.record()
        new_items = (record.bank.standing["standing"] == "on trial").any()
        trial = [9] if new_items else []
        return psycat.AdaptiveTest.open(record, student, trial=trial, **self.settings)


def create_app(folder=None):
    term = Term(folder or os.environ["TERM_FOLDER"])
    app = Flask(__name__)
    app.secret_key = (term.folder / "secret").read_text()
    app.config.update(SESSION_COOKIE_SAMESITE="Lax", MAX_CONTENT_LENGTH=10_000)

    @app.route("/", methods=["GET", "POST"])
    def sign_in():
        student = request.form.get("student", "").strip()
        if re.fullmatch(r"[\w .'-]{1,60}", student):
            session["student"] = student
            return redirect(url_for("show"), 303)
        return render_template("sign_in.html", title=TITLE, refused=request.method == "POST")

    @app.get("/test")
    def show():
        if "student" not in session:
            return redirect(url_for("sign_in"))
        with term.test(session["student"]) as test:
            item = test.next_item()
        if item is None:
            page = psycat.report_page(test, session["student"], title=TITLE)
        else:
            facts = test.bank.metadata.loc[item]
            page = render_template(
                "item.html",
                title=TITLE,
                number=len(test.log) + 1,
                item=item,
                text=facts["text"],
                options={letter: facts[letter] for letter in "ABCD"},
            )
        return page, {"Cache-Control": "no-store"}

    @app.post("/test")
    def answer():
        if "student" not in session:
            return redirect(url_for("sign_in"), 303)
        item, choice = request.form["item"], request.form.get("choice")
        passed = "pass" in request.form
        if not passed and choice not in ("A", "B", "C", "D"):
            abort(400, "Choose one of the answers.")
        with term.test(session["student"]) as test:
            if test.awaits(item):  # and not a form sent twice
                test.omit(item) if passed else test.answer(item, choice=choice)
        return redirect(url_for("show"), 303)

    return app
