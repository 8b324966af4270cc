"""The usual names of columns, the best first. Case, spaces and punctuation do not count."""

STUDENT = ("examinee", "examinee id", "student id", "student")
# Among peers' grades, one of these could as well be the grader.
EXAMINEE = (
    *(*STUDENT, "person id", "user id", "subject id"),
    *("anon student id", "learner id", "respondent id", "candidate id", "participant id"),
    *("idstud", "cntstuid", "person", "user", "respondent", "candidate", "participant", "learner"),
    *("pupil", "学号", "考号", "학번", "수험번호", "uid", "username", "uuid"),
)
PERSON_NAME = ("student name", "pupil name", "full name", "姓名", "学生", "이름", "성명", "학생")
ITEM = (
    *("item", "item id", "problem id", "question id", "exercise id", "content id", "item name"),
    *("item code", "item no", "item number", "items", "problem", "question", "exercise"),
    *("problem name", "qid", "题目", "题号", "试题", "项目", "문항", "문항번호"),
)
ATTRIBUTE = (
    *("attribute", "attribute id", "attribute name", "skill", "skill id", "kc id", "concept id"),
    *("skill name", "kc", "concept", "attributes", "skills", "skill ids", "knowledge component"),
    *("属性", "知识点", "속성", "인지요소"),
)
# What stands in for a skill in a log, and is a mere remark in a Q-matrix.
TOPIC = ("topic", "topic id", "tag", "tags", "standard", "objective", "learning objective")
CONTENT = ("area", "content", "content area", "domain", "strand", "category", "topic", "type")
SCORE = (
    *("correct", "is correct", "answered correctly", "correct first attempt", "correctness"),
    *("outcome", "score", "scored", "得分", "正误", "점수", "정오"),
)
CHOICE = ("response", "resp", "answer", "choice", "option", "value", "作答", "答案", "응답")
TIME = (
    *("timestamp", "start time", "datetime", "answered at", "submitted at", "created at"),
    *("time done", "end time", "date"),
)

# What pandas and R call a column of row names that they wrote without a name and read again.
ROW_NAMES = ("Unnamed: 0", "row names", "index", "X")
# These label the rows, whatever a row is: an examinee in one table, an answer in another.
ROW_ID = ("id", "sid", "pid", "subject", "case", "编号", "name")
ROW_NUMBER = (*ROW_NAMES, "no", "number", "序号", "번호")

# The parts of a name, which together label a class list that has no ids.
GIVEN_NAME, FAMILY_NAME = (
    ("first name", "given name", "forename"),
    ("surname", "last name", "family name"),
)
# Rows that a teacher keeps above or below the pupils'. "Max" alone is a pupil.
FULL_MARKS = (
    *("out of", "marks available", "points possible", "possible points", "full marks", "max marks"),
    *("max mark", "max points", "maximum marks", "maximum points", "满分", "배점"),
)
NO_EXAMINEE = (*FULL_MARKS, "max score", "maximum", "maximum score", "number correct")
# Facts about an examinee that are no item even if they are coded 0 and 1.
BACKGROUND = (
    *("gender", "sex", "female", "male", "girl", "boy", "itsex", "is female", "is male", "class"),
    *("group", "grade", "school", "country", "booklet", "cohort", "treat", "treatment", "treated"),
    *("condition", "ethnicity", "race", "班级", "性别", "반", "성별"),
)
# These are items if they hold just 0 and 1: a test may well ask about time or weight.
REMARKS = (
    *("first name", "last name", "surname", "email", "age", "date", "time", "weight", "total"),
    *("total score", "score", "sum", "notes", "comment", "description", "text", "总分", "총점"),
)
