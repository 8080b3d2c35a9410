import pytest

from spanread.text.yes_no import is_yes_no


@pytest.mark.parametrize(
    "question",
    [
        "Is smoking allowed?",
        "does the tenant pay for water",
        "Isn’t the rent due today?",
        "can you drink alcohol in the park",
        "Under the lease, may the tenant keep a cat?",
        "Is the man who signed a lawyer?",
        "do you have to stop when a bus stops",
        "Is parking included or not?",
        "Can the tenant assign or sublet?",
        "Is there a cap or limit on liability?",
        "Is the patient 65 years or older?",
        "Was Roe vs. Wade overturned?",
        "Does the lease say that pets are allowed?",
    ],
)
def test_yes_no_questions(question):
    assert is_yes_no(question)


@pytest.mark.parametrize(
    "question",
    [
        "",
        "Who pays?",
        "Island of birth",
        "Is it red or blue?",
        "Does the tenant or the landlord pay for water?",
        "Is the rent more or less than $900?",
        "Can you tell me who signed?",
        "Could you please give the date?",
        "Do you know when it ends?",
        "Will Smith starred in what film?",
        "Was the kiln built by whom?",
        "For which song, did she win?",
        "Is there a deposit, and how much is it?",
        "May 2024 rent",
        "Does the lease say who pays for water?",
        "Is it known when the bridge was built?",
        "Do we know how the fire started?",
        "Can you provide the start date?",
        "Did she travel by train or by car?",
    ],
)
def test_other_questions(question):
    assert not is_yes_no(question)
