"""A model as a fragment of HTML, for notebooks."""

import base64

import cv2
import jinja2
import numpy as np

from shapeclf._util.output import safe_text
from shapeclf.model.model import BaseModel
from shapeclf.report.summary import model_sections

PICTURES = 120
SIDE = 112

FRAGMENT = """<div>{% for section in sections %}
<details{{ " open" if loop.first or section.title == "Warnings" }}>
<summary><b>{{ section.title }}</b></summary>
{% for block in section.blocks %}
{% if block is string %}<p>{{ block }}</p>
{% elif block.rows is defined %}<table>
<tr>{% for cell in block.header %}<th>{{ cell }}</th>{% endfor %}</tr>
{% for row in block.rows %}<tr>{% for cell in row %}
<td style="text-align: {{ 'right' if block.align[loop.index0] == 'r' else 'left' }}">{{ cell }}</td>
{% endfor %}</tr>{% endfor %}</table>
{% else %}<pre>{{ block.text }}</pre>{% endif %}
{% endfor %}
{% if loop.first %}{% for name, data in pictures %}
<figure style="display: inline-block; margin: 4px; font-size: 80%; text-align: center">
<img alt="{{ name }}" src="data:image/png;base64,{{ data }}"><figcaption>{{ name }}</figcaption>
</figure>{% endfor %}{% if more > 0 %}<p>... and {{ more }} more.</p>{% endif %}{% endif %}
</details>{% endfor %}</div>"""


def model_html(model: BaseModel) -> str:
    """The rules and the pictures of their templates, with the rest of the report folded below."""
    templates = list(model.templates_of(model.classifier).items())
    html = jinja2.Template(FRAGMENT, autoescape=True).render(
        sections=model_sections(model),
        pictures=[(name, _png(kind.contrast(name).picture)) for name, kind in templates[:PICTURES]],
        more=len(templates) - PICTURES,
    )
    return safe_text(html, lines=True)


def _png(picture: np.ndarray) -> str:
    zoom = SIDE / len(picture)
    small = cv2.resize(picture[..., ::-1], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return base64.b64encode(cv2.imencode(".png", small)[1].tobytes()).decode()
