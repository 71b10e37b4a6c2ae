"""Harbor's Terminus 2, with every call to its model charged to one budget."""

from dataclasses import dataclass
from typing import Any, ClassVar

from harbor.agents.terminus_2 import Terminus2
from harbor.environments.base import BaseEnvironment
from harbor.llms.base import ContextLengthExceededError, LLMResponse, OutputLengthExceededError
from harbor.models.agent.context import AgentContext

from slipway_harbor.environment import Environment

# For a call that reports no usage. It errs on the dear side.
CHARS_A_TOKEN = 3


class BudgetSpentError(Exception):
    pass


@dataclass
class Budget:
    limit_usd: float
    # Dollars for a million tokens, in and out.
    prices: tuple[float, float] | None
    assumed_prices: tuple[float, float]
    spent_usd: float = 0.0

    @property
    def is_spent(self) -> bool:
        return self.spent_usd >= self.limit_usd

    def charge(self, tokens_in: int, tokens_out: int, known_usd: float = 0.0) -> None:
        price_in, price_out = self.prices or self.assumed_prices
        by_tokens = (tokens_in * price_in + tokens_out * price_out) / 1e6
        self.spent_usd += known_usd if known_usd and not self.prices else by_tokens

    def charge_by_length(self, asked: object, reply: str) -> None:
        self.charge(len(str(asked)) // CHARS_A_TOKEN, len(reply) // CHARS_A_TOKEN)


class Agent(Terminus2):
    """Harbor makes its agents by name, so the budget is set on the class."""

    budget: ClassVar[Budget]
    # Why the last call failed, if that was not for the model's own length.
    _trouble: str | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._unmetered_call = self._llm.call
        self._llm.call = self._call  # type: ignore[method-assign]

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        try:
            await super().run(instruction, environment, context)
        finally:
            if self._trouble and isinstance(environment, Environment):
                environment.spoil(self._trouble)

    async def _call(self, prompt: str, **kwargs: Any) -> LLMResponse:
        if self.budget.is_spent:
            self._trouble = "the budget is spent"
            raise BudgetSpentError(self._trouble)
        try:
            response: LLMResponse = await self._unmetered_call(prompt, **kwargs)
        except OutputLengthExceededError as error:
            self.budget.charge_by_length((prompt, kwargs), error.truncated_response or "")
            raise
        except ContextLengthExceededError:
            raise
        except Exception as error:
            self._trouble = f"the model gave no reply: {error!r}"
            raise
        self._trouble = None
        if (usage := response.usage) and usage.prompt_tokens:
            self.budget.charge(usage.prompt_tokens, usage.completion_tokens, usage.cost_usd)
        else:
            self.budget.charge_by_length((prompt, kwargs), response.content)
        return response
